"""Sparse GGUFs with the shape and the size of a recipe's model, which take its memory and about its time.

Nearly all their weights are zero, so a token's embedding reaches every router and the output layer unchanged. With
random numbers in those three places, the experts depend on the token, and one token leads to others.
"""

import hashlib
import math
from pathlib import Path

import numpy as np

from qwenstack import Recipe
from qwenstack.facts.models.entries import entry_of
from qwenstack.facts.models.ggml_types import BY_NUMBER
from qwenstack.hub.cache import CachedRepository, model_folders
from tests.sizing.gguf_maker import (
    F32,
    Q2_K,
    Q3_K,
    Q4_K,
    Q5_K,
    Q6_K,
    Q8_0,
    Design,
    Tensors,
    metadata_of,
    tensors_of,
    write_gguf,
)

ROUTINGS = {"skewed": range(1024, 5120), "uniform": range(5120, 9216)}
"""Tokens that favour some experts, as real text does, and tokens that favour none, which is an expert cache's worst."""
_LIVE_TOKENS = ROUTINGS["uniform"].stop
_BLOCK = 256
_SKEW = 0.85
"""The spread of the experts' popularity, where a token's own preference has a spread of 1."""
_TYPES = (Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_0)
_TEMPLATE = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}assistant:"


def snapshot_for(recipe: Recipe) -> Path:
    """The folder of the Hub cache in which `up` and the engine look for this recipe's model."""
    cache = CachedRepository(model_folders(recipe)[0], recipe.model)
    commit = cache.commit_of(recipe.revision or "main") or hashlib.sha1(recipe.model.encode()).hexdigest()
    cache.point("main", commit)
    cache.snapshot(commit).mkdir(parents=True, exist_ok=True)
    return cache.snapshot(commit)


def store_shape(recipe: Recipe) -> Path:
    """Files the shape in the cache under the real file's name, so that the recipe runs as it is."""
    path = snapshot_for(recipe) / recipe.model_file
    if not path.exists():
        blob = path.parents[2] / "blobs" / hashlib.sha256(path.name.encode()).hexdigest()
        blob.parent.mkdir(exist_ok=True)
        write_shape(recipe, blob)
        path.symlink_to(Path("../../blobs", blob.name))
    return path


def write_shape(recipe: Recipe, path: Path) -> Path:
    entry = entry_of(recipe.model)
    repository = entry.gguf[recipe.model]
    design = _design(entry.shape, has_drafts=repository.drafts)
    tensors = _of_size(design, repository.size_of(recipe.model_file) - entry.gguf_header_bytes)
    write_gguf(path, metadata_of(design) | {"tokenizer.chat_template": _TEMPLATE}, tensors)
    if design.experts:
        _give_routes(path, tensors)
    return path


def _design(shape, has_drafts: bool) -> Design:
    return Design(
        "qwen35moe" if shape.experts else "qwen35",
        shape.layers,
        shape.width,
        shape.heads,
        max(shape.kv_heads),
        shape.key_size,
        shape.feed_forward,
        shape.vocabulary,
        experts=shape.experts,
        value_heads=shape.linear.value_heads,
        tied=shape.tied,
        draft_layers=shape.draft_layers if has_drafts else 0,
    )


def _stored_bytes(tensor: tuple[int, ...]) -> int:
    size = BY_NUMBER[tensor[0]].bytes_for(math.prod(tensor[1:]))
    return size + -size % 32


def _of_size(design: Design, size: int) -> Tensors:
    """Gives the large matrices more bits until the size is reached. The down projections lead, as in real quants."""
    tensors = tensors_of(design)
    matrices = [name for name, (kind, *_) in tensors.items() if kind != F32 and name != "output.weight"]
    matrices = [name for name in matrices if "_exps" in name or not design.experts]
    leading = [name for name in matrices if "ffn_down" in name]
    others = [name for name in matrices if name not in leading]
    tensors |= {name: (_TYPES[0], *tensors[name][1:]) for name in matrices}
    total = sum(map(_stored_bytes, tensors.values()))
    for names in [leading, *[leading, others] * len(_TYPES)]:
        for name in names:
            kind, *dimensions = tensors[name]
            better = (_TYPES[min(_TYPES.index(kind) + 1, len(_TYPES) - 1)], *dimensions)
            total += _stored_bytes(better) - _stored_bytes(tensors[name])
            if total > size:
                return tensors
            tensors[name] = better
    return tensors


def _give_routes(path: Path, tensors: Tensors) -> None:
    random = np.random.default_rng(0)
    offset = path.stat().st_size - sum(map(_stored_bytes, tensors.values()))
    with path.open("r+b") as file:
        for name, tensor in tensors.items():
            file.seek(offset)
            offset += _stored_bytes(tensor)
            width = tensor[1]
            if name == "token_embd.weight":
                file.write(_embeddings(random, width).tobytes())
            elif name == "output.weight":
                file.write(_output_rows(random, width).tobytes())
            elif name.endswith(".ffn_gate_inp.weight"):
                file.write(_router(random, width, experts=tensor[2]).tobytes())
            elif name.endswith((".post_attention_norm.weight", "output_norm.weight")):
                file.write(np.ones(width, "<f4").tobytes())


def _embeddings(random: np.random.Generator, width: int) -> np.ndarray:
    """In Q8_0. The first block of values is 1 for the skewed tokens and 0 for the others; the rest is noise."""
    values = random.normal(size=(_LIVE_TOKENS, width))
    values[:, :_BLOCK] = 0
    values[ROUTINGS["skewed"], :_BLOCK] = 1
    stored = np.zeros(values.size // 32, [("scale", "<f2"), ("steps", "i1", 32)])
    stored["scale"], stored["steps"] = 1 / 16, np.rint(values * 16).reshape(-1, 32)
    return stored


def _router(random: np.random.Generator, width: int, experts: int) -> np.ndarray:
    """An expert's weight on the first block is its popularity."""
    weights = random.normal(scale=(width - _BLOCK) ** -0.5, size=(experts, width))
    weights[:, :_BLOCK] = random.normal(scale=_SKEW / _BLOCK, size=(experts, 1))
    return weights.astype("<f4")


def _output_rows(random: np.random.Generator, width: int) -> np.ndarray:
    """In Q6_K. They ignore the first block, which would make the same tokens likely after every skewed one."""
    stored = np.zeros((_LIVE_TOKENS, width // _BLOCK), [("steps", "u1", 192), ("scales", "i1", 16), ("scale", "<f2")])
    stored["steps"], stored["scales"] = random.integers(256, size=stored["steps"].shape, dtype="u1"), 1
    stored["scale"][ROUTINGS["skewed"].start :, 1:] = 0.001
    return stored
