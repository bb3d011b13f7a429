"""A model's shape from its config.json, and its tensors' sizes from the size of its files."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from qwenstack.facts.models.architectures import is_hybrid
from qwenstack.facts.models.shape import MAX_LAYERS, Dimensions, LinearAttention, Model, Shape
from qwenstack.plain import parse_json

MAX_CONFIG_BYTES = 8 << 20
"""Quantised checkpoints list every layer that they leave alone."""

_DENSE_BITS = 8.5
"""Quantised mixtures of experts keep what is not an expert at about Q8_0."""
_LEAST_TABLE_BYTES = 1
"""For each value. A checkpoint with 4-bit weights keeps its n-gram table in 8 bits."""
_NGRAM_VOCABULARY = 20_000_000


def model_from_config(text: str, source: str, weight_bytes: int) -> Model:
    """Without weights to measure (`weight_bytes` is 0), their size is worked out from the shape."""
    if not isinstance(config := parse_json(text), dict):
        raise Dimensions({}, source).broken("this is not a JSON object")
    shape = shape_from_config(config, source)
    vision = 2 * _vision_parameters(Dimensions(_section(config, "vision_config"), source), shape.width)
    if weight_bytes:
        return checkpoint_of(shape, weight_bytes, f"{source} and the size of the weight files", vision=vision)
    model = checkpoint_of(shape, _expected_bytes(shape, config) + vision, source, vision=vision)
    warning = f"There are no weight files beside {source}, so their size is worked out from the shape."
    return replace(model, warnings=(warning,))


def checkpoint_of(shape: Shape, size: int, origin: str, *, vision: int = 0, table: int | None = None) -> Model:
    """A checkpoint of `size` bytes in all. Unless its n-gram table's bytes are known, they are worked out."""
    if table is None:
        everything = shape.parameters + shape.draft_parameters + shape.table_parameters
        table = min(round(shape.table_parameters * max(size / everything, _LEAST_TABLE_BYTES)), size // 2)
    rest = size - table
    return Model(shape, spread(shape, rest), origin, table_bytes=table, vision_bytes=min(vision, rest // 2))


def shape_from_config(config: Mapping[str, Any], source: str) -> Shape:
    values = {**config, **_section(config, "text_config")}
    architecture = str(values.get("model_type")).removesuffix("_text")
    classes = config.get("architectures")
    declared = tuple(str(name)[:80] for name in classes) if isinstance(classes, list) else ()
    hybrid = is_hybrid(architecture, declared, "config", source)
    given = Dimensions(values, source)
    width, heads = given.need("hidden_size"), given.need("num_attention_heads")
    kv_heads, head_size = given.need("num_key_value_heads", heads), given.need("head_dim", width // heads)
    experts = given.optional("num_experts", "num_local_experts")
    return Shape(
        architecture=architecture,
        declared=declared,
        kv_heads=tuple(kv_heads if has_cache else 0 for has_cache in _layers_with_cache(given, hybrid)),
        heads=heads,
        key_size=head_size,
        value_size=head_size,
        width=width,
        vocabulary=given.need("vocab_size"),
        context=given.need("max_position_embeddings"),
        feed_forward=(experts and given.optional("moe_intermediate_size")) or given.need("intermediate_size"),
        experts=experts,
        experts_used=given.optional("num_experts_per_tok"),
        linear=_linear_attention(given) if hybrid else None,
        draft_layers=min(
            given.optional("mtp_num_hidden_layers", "num_nextn_predict_layers", "num_mtp_layers"), MAX_LAYERS
        ),
        tied=bool(values.get("tie_word_embeddings")),
        index_size=given.optional("indexer_head_dim"),
        attended=given.optional("indexer_budget"),
        residual_streams=given.optional("hc_count") or 1,
        mixer_rank=given.optional("hc_lowrank"),
        table_parameters=_table_parameters(given, width),
    )


def _table_parameters(given: Dimensions, width: int) -> int:
    """Each layer with a table has one row of the embedding's width for each hashed n-gram."""
    layers = given.raw("ple_layer_ids")
    if not isinstance(layers, list):
        return 0
    return len(layers) * given.need("ngram_vocab_size_base", _NGRAM_VOCABULARY) * given.need("ple_embed_dim", width)


def spread(shape: Shape, size: int, expert_bytes: int | None = None) -> dict[str, int]:
    """Shares a known total among the tensors, for a model whose header is not at hand."""
    average_bits = 8 * size / shape.parameters
    dense = shape.parameters - shape.layers * shape.expert_parameters
    if not shape.experts:
        expert_bytes = 0
    elif expert_bytes is None:
        expert_bytes = max(size - round(dense * max(average_bits, _DENSE_BITS) / 8), size // 2)
    parameters = {f"blk.{layer}.other": shape.other_parameters(layer) for layer in range(shape.layers)}
    parameters["token_embd.weight"] = shape.embedding_parameters
    if not shape.tied:
        parameters["output.weight"] = shape.embedding_parameters
    tensors = {name: (size - expert_bytes) * count // dense for name, count in parameters.items()}
    names = [f"blk.{layer}.ffn_{part}_exps.weight" for layer in range(shape.layers) for part in ("gate", "up", "down")]
    return tensors | dict.fromkeys(names if expert_bytes else [], expert_bytes // len(names))


def spread_with_drafts(shape: Shape, size: int) -> dict[str, int]:
    """The same for a file that holds the prediction layers too, which are taken to be quantised like the rest."""
    each = size * shape.draft_parameters // (shape.parameters + shape.draft_parameters) // shape.draft_layers
    experts = each * shape.expert_parameters * shape.draft_layers // shape.draft_parameters // 3
    tensors = spread(shape, size - each * shape.draft_layers)
    for layer in range(shape.layers, shape.layers + shape.draft_layers):
        tensors[f"blk.{layer}.other"] = each - 3 * experts
        tensors |= {f"blk.{layer}.ffn_{part}_exps.weight": experts for part in ("gate", "up", "down") if experts}
    return tensors


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = config.get(key)
    return section if isinstance(section, dict) else {}


def _layers_with_cache(given: Dimensions, hybrid: bool) -> list[bool]:
    layers, kinds = given.need("num_hidden_layers", most=MAX_LAYERS), given.raw("layer_types")
    if hybrid and isinstance(kinds, list) and len(kinds) == layers:
        has_cache = [kind != "linear_attention" for kind in kinds]
    else:
        interval = given.need("full_attention_interval", 4) if hybrid else 1
        has_cache = [(layer + 1) % interval == 0 for layer in range(layers)]
    if not any(has_cache):
        raise given.broken("no layer has full attention")
    return has_cache


def _linear_attention(given: Dimensions) -> LinearAttention:
    keys = ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim", "conv_kernel_dim")
    return LinearAttention(*(given.need(f"linear_{key}") for key in keys))


def _expected_bytes(shape: Shape, config: Mapping[str, Any]) -> int:
    quantization = json.dumps(_section(config, "quantization_config")).lower()
    if any(mark in quantization for mark in ('bits": 4', "fp4", '4bit": true')):
        bits = 4.5
    else:
        bits = 8 if any(mark in quantization for mark in ('bits": 8', "fp8", '8bit": true')) else 16
    embeddings = shape.embedding_parameters * (1 if shape.tied else 2)
    layers = (shape.parameters + shape.draft_parameters - embeddings) * bits / 8
    return round(layers + shape.table_parameters * max(bits / 8, _LEAST_TABLE_BYTES)) + 2 * embeddings


def _vision_parameters(given: Dimensions, text_width: int) -> int:
    """The tower's blocks, and the two matrices that merge its patches into tokens."""
    width = given.optional("hidden_size")
    merged = width * given.optional("spatial_merge_size") ** 2
    block = width * (4 * width + 2 * given.optional("intermediate_size"))
    return given.optional("depth", "num_hidden_layers") * block + merged * (merged + text_width)
