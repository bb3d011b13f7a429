"""Sparse, all-zero GGUF files of any shape. Real llama.cpp loads them and allocates what the real model would take."""

import math
import struct
from dataclasses import dataclass
from pathlib import Path

F32, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K = 0, 8, 10, 11, 12, 13, 14
_BLOCKS = {F32: (1, 4), Q8_0: (32, 34), Q2_K: (256, 84), Q3_K: (256, 110)}
_BLOCKS |= {Q4_K: (256, 144), Q5_K: (256, 176), Q6_K: (256, 210)}
_ALIGNMENT = 32

Tensors = dict[str, tuple[int, ...]]
"""Name to (type, *dimensions)."""


@dataclass(frozen=True)
class Design:
    architecture: str = "llama"
    layers: int = 4
    width: int = 512
    heads: int = 8
    kv_heads: int = 2
    head_size: int = 64
    feed_forward: int = 1024
    vocabulary: int = 1024
    context: int = 262144
    experts: int = 0
    value_heads: int = 0
    """Heads of the linear-attention layers; 0 for a model that has none."""
    tied: bool = False
    draft_layers: int = 0


QWEN_35B = Design("qwen35moe", 40, 2048, 16, 2, 256, 512, 248320, experts=256, value_heads=32)
QWEN_27B = Design("qwen35", 64, 5120, 24, 4, 256, 17408, 248320, value_heads=48)
LLAMA_8B = Design("llama", 32, 4096, 32, 8, 128, 14336, 128256, context=131072)
QWEN_9B = Design("qwen35", 32, 4096, 16, 4, 256, 12288, 248320, value_heads=32)
QWEN3_SMALL = Design("qwen3", 28, 1024, 16, 8, 128, 3072, 151936, context=40960, tied=True)


def metadata_of(design: Design) -> dict[str, object]:
    own: dict[str, object] = {
        "block_count": design.layers + design.draft_layers,
        "context_length": design.context,
        "embedding_length": design.width,
        "attention.head_count": design.heads,
        "attention.head_count_kv": design.kv_heads,
        "attention.key_length": design.head_size,
        "attention.value_length": design.head_size,
        "attention.layer_norm_rms_epsilon": 1e-6,
    }
    if design.experts:
        own |= {"expert_count": design.experts, "expert_used_count": 8}
        own |= {f"expert_{kind}feed_forward_length": design.feed_forward for kind in ("", "shared_")}
    else:
        own["feed_forward_length"] = design.feed_forward
    if design.value_heads:
        own |= {"ssm.conv_kernel": 4, "ssm.state_size": 128, "ssm.group_count": 16, "full_attention_interval": 4}
        own |= {"ssm.time_step_rank": design.value_heads, "ssm.inner_size": 128 * design.value_heads}
        own |= {"rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
    if design.draft_layers:
        own["nextn_predict_layers"] = design.draft_layers
    named = {f"{design.architecture}.{key}": value for key, value in own.items()}
    return {"general.architecture": design.architecture} | named | _tokenizer(design.vocabulary)


def _tokenizer(size: int) -> dict[str, object]:
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = [2, 3, 3] + [6] * 256 + [1] * (size - len(tokens))
    tokens += [f"word{number}" for number in range(size - len(tokens))]
    return {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": kinds}


def _mixer(design: Design, layer: int) -> Tensors:
    width, values = design.width, 128 * design.value_heads
    if design.value_heads and layer % 4 != 3 and layer < design.layers:
        return {
            "attn_qkv.weight": (Q8_0, width, 4096 + values),
            "attn_gate.weight": (Q8_0, width, values),
            "ssm_conv1d.weight": (F32, 4, 4096 + values),
            "ssm_out.weight": (Q8_0, values, width),
            "ssm_norm.weight": (F32, 128),
            **dict.fromkeys(["ssm_a", "ssm_dt.bias"], (F32, design.value_heads)),
            **dict.fromkeys(["ssm_alpha.weight", "ssm_beta.weight"], (F32, width, design.value_heads)),
        }
    queries = design.heads * design.head_size
    norms = [] if design.architecture == "llama" else ["attn_q_norm.weight", "attn_k_norm.weight"]
    return {
        "attn_q.weight": (Q8_0, width, queries * (2 if design.value_heads else 1)),
        "attn_output.weight": (Q8_0, queries, width),
        **dict.fromkeys(["attn_k.weight", "attn_v.weight"], (Q8_0, width, design.kv_heads * design.head_size)),
        **dict.fromkeys(norms, (F32, design.head_size)),
    }


def _feed_forward(design: Design) -> Tensors:
    def trio(suffix: str, inward: int, outward: int, *stacked: int) -> Tensors:
        tensors = {f"ffn_{part}{suffix}.weight": (inward, design.width, design.feed_forward) for part in ("gate", "up")}
        tensors[f"ffn_down{suffix}.weight"] = (outward, design.feed_forward, design.width)
        return {name: (*tensor, *stacked) for name, tensor in tensors.items()}

    if not design.experts:
        return trio("", Q4_K, Q6_K)
    routers = {"ffn_gate_inp.weight": (F32, design.width, design.experts)}
    routers["ffn_gate_inp_shexp.weight"] = (F32, design.width)
    return routers | trio("_exps", Q4_K, Q5_K, design.experts) | trio("_shexp", Q8_0, Q8_0)


def tensors_of(design: Design) -> Tensors:
    tensors = {"token_embd.weight": (Q8_0, design.width, design.vocabulary), "output_norm.weight": (F32, design.width)}
    if not design.tied:
        tensors["output.weight"] = (Q6_K, design.width, design.vocabulary)
    second_norm = "post_attention_norm.weight" if design.value_heads else "ffn_norm.weight"
    for layer in range(design.layers + design.draft_layers):
        own = dict.fromkeys(["attn_norm.weight", second_norm], (F32, design.width))
        own |= _mixer(design, layer) | _feed_forward(design)
        if layer >= design.layers:
            own["nextn.eh_proj.weight"] = (Q8_0, 2 * design.width, design.width)
            own |= {f"nextn.{norm}.weight": (F32, design.width) for norm in ("enorm", "hnorm", "shared_head_norm")}
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in own.items()}
    return tensors


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def _typed(key: str, value: object) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    if isinstance(value, list) and isinstance(value[0], str):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(text, value))
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}i", 9, 5, len(value), *value)
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if key == "split.tensors.count":
        return struct.pack("<Ii", 5, value)
    return struct.pack("<IH", 2, value) if key in {"split.no", "split.count"} else struct.pack("<II", 4, value)


def write_gguf(path: Path, metadata: dict[str, object], tensors: Tensors) -> Path:
    header = [b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(metadata))]
    header += [text(key) + _typed(key, value) for key, value in metadata.items()]
    offset = 0
    for name, (kind, *dimensions) in tensors.items():
        header.append(text(name) + struct.pack(f"<I{len(dimensions)}QIQ", len(dimensions), *dimensions, kind, offset))
        values, size = _BLOCKS[kind]
        offset += _aligned(math.prod(dimensions) // values * size)
    with path.open("wb") as file:
        file.truncate(_aligned(file.write(b"".join(header))) + offset)
    return path


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def make_model(path: Path, design: Design) -> Path:
    return write_gguf(path, metadata_of(design), tensors_of(design))


def make_split_model(folder: Path, design: Design, parts: int) -> Path:
    """The first of `parts` files, named as llama-gguf-split names them."""
    tensors = list(tensors_of(design).items())
    paths = [folder / f"model-{part + 1:05}-of-{parts:05}.gguf" for part in range(parts)]
    for part, path in enumerate(paths):
        split = {"split.no": part, "split.count": parts, "split.tensors.count": len(tensors)}
        write_gguf(path, ({} if part else metadata_of(design)) | split, dict(tensors[part::parts]))
    return paths[0]
