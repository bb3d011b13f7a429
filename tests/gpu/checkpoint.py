"""Checkpoint folders with the dimensions of Qwen's hybrid models and no weights, for vLLM's `--load-format dummy`.

vLLM allocates for one as for the real model. The text dimensions are the ones that `fit` ships; the vision tower's and
the lists of unquantised layers follow public descriptions and the files' sizes. The tokenizer takes a token for each
byte.
"""

import json
from typing import Any

from qwenstack import Recipe
from qwenstack.facts.models.entries import entry_of
from tests.gpu.shapes import snapshot_for

Config = dict[str, Any]

_PATCHES = {"patch_size": 16, "temporal_patch_size": 2}
_VISION = _PATCHES | {
    "depth": 27,
    "hidden_size": 1152,
    "intermediate_size": 4304,
    "num_heads": 16,
    "num_position_embeddings": 2304,
    "spatial_merge_size": 2,
    "deepstack_visual_indexes": [],
}
_VOCABULARY = 248320
_CONTROLS = ("endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
_ADDED = [*(f"<|{name}|>" for name in _CONTROLS), "<think>", "</think>", "<tool_call>", "</tool_call>"]
_IDS = {token: _VOCABULARY - len(_ADDED) + place for place, token in enumerate(_ADDED)}
_TEMPLATE = "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>{% endfor %}<think>"


def store_checkpoint(recipe: Recipe) -> None:
    """Files it in the cache under the real name, so that the recipe runs as it is."""
    contents = {
        "config": _config(recipe.model),
        "tokenizer": _tokenizer(),
        "tokenizer_config": {
            "tokenizer_class": "Qwen2Tokenizer",
            "eos_token": "<|im_end|>",
            "chat_template": _TEMPLATE,
        },
        "preprocessor_config": _processor(256**2, 4096**2) | {"image_processor_type": "Qwen2VLImageProcessorFast"},
        "video_preprocessor_config": _processor(4096, 24 << 20) | {"video_processor_type": "Qwen3VLVideoProcessor"},
    }
    folder = snapshot_for(recipe)
    (folder / "model.safetensors").write_bytes((8).to_bytes(8, "little") + b"{}".ljust(8))
    for name, content in contents.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def _config(model: str) -> Config:
    shipped = entry_of(model).config
    rope = {"rope_type": "default", "rope_theta": 10**7, "partial_rotary_factor": 0.25}
    text = shipped | {
        "model_type": f"{shipped['model_type']}_text",
        "dtype": "bfloat16",
        "mamba_ssm_dtype": "float32",
        "attn_output_gate": True,
        "eos_token_id": _IDS["<|im_end|>"],
        "rope_parameters": rope | {"mrope_section": [11, 11, 10], "mrope_interleaved": True},
    }
    if expert_size := shipped.get("moe_intermediate_size"):
        text["shared_expert_intermediate_size"] = expert_size
    quantisation = {"FP8": _fp8, "INT4": _int4}[model.rpartition("-")[2]]
    marks = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    return {f"{role}_token_id": _IDS[f"<|{token}|>"] for role, token in marks.items()} | {
        "model_type": shipped["model_type"],
        "architectures": [f"Qwen3_5{'Moe' if expert_size else ''}ForConditionalGeneration"],
        "tie_word_embeddings": False,
        "text_config": text,
        "vision_config": _VISION | {"out_hidden_size": shipped["hidden_size"]},
        "quantization_config": quantisation(_unquantised(shipped["num_hidden_layers"])),
    }


def _fp8(unquantised: list[str]) -> Config:
    blocks = {"weight_block_size": [128, 128], "activation_scheme": "dynamic"}
    return {"quant_method": "fp8", **blocks, "modules_to_not_convert": unquantised}


def _int4(unquantised: list[str]) -> Config:
    weights = {"type": "int", "num_bits": 4, "symmetric": True, "strategy": "group", "group_size": 128}
    return {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}},
        "ignore": [*unquantised, "re:mtp.*"],
    }


def _unquantised(layers: int) -> list[str]:
    routers = ["mlp.gate", "mlp.shared_expert_gate"]
    mixers = [f"linear_attn.{name}" for name in ("conv1d", "in_proj_a", "in_proj_b", "in_proj_ba")]
    perceptron = ["linear_fc1", "linear_fc2"]
    block = ["attn.qkv", "attn.qkv_proj", "attn.proj", *(f"mlp.{name}" for name in perceptron)]
    parts = {"mtp": ["fc"], "mtp.layers.0": routers, "model.visual.merger": perceptron}
    parts |= {f"model.visual.blocks.{number}": block for number in range(_VISION["depth"])}
    parts |= {f"model.language_model.layers.{number}": routers + mixers for number in range(layers)}
    return ["lm_head", *(f"{parent}.{name}" for parent, names in parts.items() for name in names)]


def _tokenizer() -> Config:
    # Byte-level BPE writes a visible byte as itself, and the other 68 as the characters from U+0100 on.
    pieces = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 256 + 68)])]
    pieces += [f"Ġw{number}" for number in range(len(pieces), min(_IDS.values()))]
    exact = dict.fromkeys(("lstrip", "rstrip", "normalized", "single_word"), False)
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    return {
        "model": {"type": "BPE", "vocab": {piece: number for number, piece in enumerate(pieces)}, "merges": []},
        "added_tokens": [{"id": _IDS[token], "content": token, "special": "|" in token} | exact for token in _ADDED],
        "pre_tokenizer": as_bytes,
        "decoder": as_bytes,
    }


def _processor(fewest_pixels: int, most_pixels: int) -> Config:
    """The largest image decides how much memory vLLM sets aside for the vision tower."""
    return _PATCHES | {
        "processor_class": "Qwen3VLProcessor",
        "merge_size": _VISION["spatial_merge_size"],
        "size": {"shortest_edge": fewest_pixels, "longest_edge": most_pixels},
    }
