"""A tiny model of Qwen3.5's shape with random weights, whose drafts are often right.

A token is a character. The next one follows mostly from the last, which is all that the prediction layer looks at, and
partly from the recurrent state, which forgets slowly. So a wrong state changes the answer.
"""

import json
import string
from pathlib import Path

import numpy as np

_VOCABULARY, _WIDTH, _HEADS, _HEAD, _ATTENTION_HEAD = 128, 128, 2, 128, 64
_LAYERS = ["linear_attention"] * 3 + ["full_attention"]
_SHARE_OF_STATE, _CONFIDENCE = 0.5, 12
_CONFIG = {
    "architectures": ["Qwen3_5ForCausalLM"],
    "model_type": "qwen3_5_text",
    "dtype": "bfloat16",
    "vocab_size": _VOCABULARY,
    "hidden_size": _WIDTH,
    "intermediate_size": _WIDTH,
    "num_hidden_layers": len(_LAYERS),
    "layer_types": _LAYERS,
    "mtp_num_hidden_layers": 1,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "head_dim": _ATTENTION_HEAD,
    "linear_num_key_heads": _HEADS,
    "linear_num_value_heads": _HEADS,
    "linear_key_head_dim": _HEAD,
    "linear_value_head_dim": _HEAD,
    "linear_conv_kernel_dim": 4,
    "mamba_ssm_dtype": "float32",
    "max_position_embeddings": 32768,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25},
    "tie_word_embeddings": False,
    "eos_token_id": 0,
}
_TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "model": {"type": "BPE", "vocab": {chr(code): code for code in range(_VOCABULARY)}, "merges": []},
    "decoder": {"type": "Fuse"},
}
_TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>"


def write_hybrid(folder: Path) -> Path:
    chat = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "\0", "chat_template": _TEMPLATE}
    for name, content in {"config": _CONFIG, "tokenizer": _TOKENIZER, "tokenizer_config": chat}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    _write_safetensors(folder / "model.safetensors", _weights(np.random.default_rng(0)))
    return folder


def _weights(rng: np.random.Generator) -> dict[str, np.ndarray]:
    def matrix(rows: int, columns: int, gain: float = 1) -> np.ndarray:
        return rng.normal(size=(rows, columns)) * gain / columns**0.5

    inner, unscaled = _HEADS * _HEAD, np.zeros(_WIDTH)  # a norm multiplies by 1 plus its weight
    embedding = rng.normal(size=(_VOCABULARY, _WIDTH))
    embedding[:, 0] = 3  # a constant, which stands in for a bias
    # It writes only letters, so it never stops, and an answer that is sent back has the same tokens.
    is_letter = np.array([[chr(code) in string.ascii_letters] for code in range(_VOCABULARY)])
    weights = {
        "model.embed_tokens.weight": embedding,
        "model.norm.weight": unscaled,
        "lm_head.weight": matrix(_VOCABULARY, _WIDTH, _CONFIDENCE) * is_letter,
        "mtp.fc.weight": np.eye(_WIDTH, 2 * _WIDTH),
        **{f"mtp.{norm}.weight": unscaled for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden")},
    }
    layers = {f"model.layers.{number}": kind for number, kind in enumerate(_LAYERS)}
    for layer, kind in (layers | {"mtp.layers.0": "full_attention"}).items():
        parts = {f"{norm}_layernorm.weight": unscaled for norm in ("input", "post_attention")}
        parts |= {f"mlp.{name}_proj.weight": matrix(_WIDTH, _WIDTH, 0) for name in ("gate", "up", "down")}
        if kind == "linear_attention":
            # The first layer writes so faintly that its state only grows, which shows tokens lost long ago.
            writing, loudness = (-3, 22) if layer.endswith(".0") else (-0.7, 0.4)
            parts |= {
                "linear_attn.in_proj_qkv.weight": matrix(3 * inner, _WIDTH),
                "linear_attn.in_proj_z.weight": matrix(inner, _WIDTH),
                "linear_attn.in_proj_a.weight": matrix(_HEADS, _WIDTH, 0),
                "linear_attn.in_proj_b.weight": np.eye(1, _WIDTH).repeat(_HEADS, 0) * writing,
                "linear_attn.conv1d.weight": matrix(3 * inner, 4, 0.1)[:, None],
                "linear_attn.A_log": np.full(_HEADS, -12),  # next to no decay
                "linear_attn.dt_bias": np.zeros(_HEADS),
                "linear_attn.norm.weight": np.full(_HEAD, loudness),
                "linear_attn.out_proj.weight": matrix(_WIDTH, inner, _SHARE_OF_STATE),
            }
        else:
            parts |= {
                "self_attn.q_proj.weight": matrix(2 * _ATTENTION_HEAD, _WIDTH),  # with its gate
                "self_attn.o_proj.weight": matrix(_WIDTH, _ATTENTION_HEAD, _SHARE_OF_STATE),
                **{f"self_attn.{name}_proj.weight": matrix(_ATTENTION_HEAD, _WIDTH) for name in "kv"},
                **{f"self_attn.{name}_norm.weight": np.zeros(_ATTENTION_HEAD) for name in "qk"},
            }
        weights |= {f"{layer}.{name}": values for name, values in parts.items()}
    return weights


def _write_safetensors(file: Path, weights: dict[str, np.ndarray]) -> None:
    index, body = {}, b""
    for name, values in weights.items():
        start, body = len(body), body + values.astype("<f4").tobytes()
        index[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": [start, len(body)]}
    header = json.dumps(index).encode()
    header += b" " * (-len(header) % 8)
    file.write_bytes(len(header).to_bytes(8, "little") + header + body)
