"""A tiny vision projector with random weights, which lets the small model read an image and understand nothing."""

from pathlib import Path

_WIDTH, _SIDE, _PATCH, _MODEL_WIDTH = 32, 128, 16, 576


def write_projector(path: Path) -> Path:
    import gguf
    import numpy as np

    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("gemma3")
    writer.add_vision_use_gelu(True)
    sizes = {"image_size": _SIDE, "patch_size": _PATCH, "embedding_length": _WIDTH, "feed_forward_length": 2 * _WIDTH}
    for key, size in (sizes | {"projection_dim": _MODEL_WIDTH, "block_count": 1, "attention.head_count": 1}).items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    shapes = {f"v.blk.0.attn_{name}": (_WIDTH, _WIDTH) for name in ("q", "k", "v", "out")}
    shapes |= dict.fromkeys(["v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln", "mm.soft_emb_norm"], (_WIDTH,))
    shapes |= {"v.blk.0.ffn_up": (2 * _WIDTH, _WIDTH), "v.blk.0.ffn_down": (_WIDTH, 2 * _WIDTH)}
    shapes |= {"v.patch_embd": (_WIDTH, 3, _PATCH, _PATCH), "v.position_embd": ((_SIDE // _PATCH) ** 2, _WIDTH)}
    chance = np.random.default_rng(0)
    for name, shape in (shapes | {"mm.input_projection": (_WIDTH, _MODEL_WIDTH)}).items():
        writer.add_tensor(f"{name}.weight", chance.normal(0, 0.1, shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
