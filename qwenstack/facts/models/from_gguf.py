"""A model's shape and tensor sizes, from the headers of its GGUF files."""

from collections.abc import Sequence
from math import prod

from qwenstack.facts.host import MIB
from qwenstack.facts.models.architectures import is_hybrid
from qwenstack.facts.models.gguf import Header, Skipped, Tensor
from qwenstack.facts.models.shape import MAX_LAYERS, Dimensions, LinearAttention, Model, Shape

_NGRAM_TABLE = "per_layer_token_embd.weight"


def model_from_headers(headers: Sequence[Header], source: str, projector_bytes: int = 0) -> Model:
    """The first header holds the metadata. The other parts of a split model add only tensors."""
    tensors = {name: tensor for header in headers for name, tensor in header.tensors.items()}
    missing = sum(header.missing_bytes for header in headers)
    cut_short = f"{source} is {missing / MIB:,.1f} MiB shorter than its header says: the download is incomplete."
    return Model(
        _shape(headers[0], tensors, source),
        {name: tensor.size for name, tensor in tensors.items() if name != _NGRAM_TABLE},
        f"the header of {source}",
        projector_bytes,
        (cut_short,) if missing else (),
        tensors[_NGRAM_TABLE].size if _NGRAM_TABLE in tensors else 0,
    )


def _shape(header: Header, tensors: dict[str, Tensor], source: str) -> Shape:
    architecture = str(header.metadata.get("general.architecture"))
    hybrid = is_hybrid(architecture, (architecture[:80],), "gguf", source)
    given = Dimensions(header.metadata, source, f"{architecture}.")
    blocks = given.need("block_count", most=MAX_LAYERS)
    drafts = given.checked("nextn_predict_layers", given.optional("nextn_predict_layers"), 0, blocks - 1)
    width = given.need("embedding_length")
    heads = given.checked("attention.head_count", max(_per_layer(given, "attention.head_count", blocks, 0)), 1)
    kv_heads = _per_layer(given, "attention.head_count_kv", blocks, heads)[: blocks - drafts]
    if hybrid:
        recurrent = _recurrent_layers(given, blocks)
        kv_heads = tuple(0 if recurrent[layer] else count for layer, count in enumerate(kv_heads))
    experts = given.optional("expert_count")
    expert_width = given.optional("expert_feed_forward_length") if experts else 0
    return Shape(
        architecture=architecture,
        declared=(architecture,),
        kv_heads=kv_heads,
        heads=heads,
        key_size=given.need("attention.key_length", width // heads),
        value_size=given.need("attention.value_length", width // heads),
        width=width,
        vocabulary=_vocabulary(header, tensors, given),
        context=given.need("context_length"),
        feed_forward=expert_width or max(_per_layer(given, "feed_forward_length", blocks, 4 * width)),
        experts=experts,
        experts_used=given.optional("expert_used_count"),
        linear=_linear_attention(given) if hybrid else None,
        draft_layers=drafts,
        tied="output.weight" not in tensors,
        index_size=given.optional("attention.indexer.key_length"),
        attended=given.optional("attention.indexer.top_k"),
        residual_streams=given.optional("hyper_connection.count") or 1,
        mixer_rank=given.optional("hyper_connection.low_rank"),
        table_parameters=prod(tensors[_NGRAM_TABLE].dimensions) if _NGRAM_TABLE in tensors else 0,
    )


def _per_layer(given: Dimensions, key: str, blocks: int, default: int) -> tuple[int, ...]:
    value = default if given.raw(key) is None else given.raw(key)
    values = value if isinstance(value, tuple) and len(value) == blocks else (value,) * blocks
    return tuple(given.checked(key, item, 0) for item in values)


def _recurrent_layers(given: Dimensions, blocks: int) -> tuple[int, ...]:
    if given.raw("attention.recurrent_layers") is not None:
        return _per_layer(given, "attention.recurrent_layers", blocks, 0)
    interval = given.need("full_attention_interval", 4)
    return tuple((layer + 1) % interval for layer in range(blocks))


def _linear_attention(given: Dimensions) -> LinearAttention:
    value_heads = given.need("ssm.time_step_rank")
    return LinearAttention(
        key_heads=given.need("ssm.group_count"),
        value_heads=value_heads,
        key_size=given.need("ssm.state_size"),
        value_size=given.need("ssm.inner_size") // value_heads,
        kernel=given.need("ssm.conv_kernel"),
    )


def _vocabulary(header: Header, tensors: dict[str, Tensor], given: Dimensions) -> int:
    embedding, tokens = tensors.get("token_embd.weight"), header.metadata.get("tokenizer.ggml.tokens")
    if embedding and len(embedding.dimensions) > 1:
        return given.checked("vocab_size", embedding.dimensions[1], 1)
    return given.need("vocab_size", tokens.length if isinstance(tokens, Skipped) else None)
