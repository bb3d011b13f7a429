"""The KV cache and the recurrent state, to the byte."""

from functools import lru_cache

from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.versions import fork_with
from qwenstack.errors import InputError
from qwenstack.facts.host import MIB
from qwenstack.facts.models.ggml_types import BY_NAME
from qwenstack.facts.models.shape import Shape

_FORK_GROUP = 128
"""A fork's own types store this many values together, and pad a head to a multiple of it."""
_HEADS_THAT_UPGRADE_K = 6
_FEWEST_ADAPTIVE_LAYERS = 8


def is_turbo(cache_type: str) -> bool:
    return cache_type.startswith("turbo")


def cache_types(settings: LlamaSettings, shape: Shape) -> list[tuple[str, str]]:
    """K's and V's type in each layer, after the upgrades that the TurboQuant fork makes without being asked."""
    keys, values = settings.cache_types
    may_upgrade = is_turbo(keys) and keys == values and settings.upgrades_keys
    if may_upgrade and shape.heads >= _HEADS_THAT_UPGRADE_K * max(shape.kv_heads):
        keys = "q8_0"
    mode = settings.adaptive_mode or ("7" if values == "turbo2" else "0")
    if mode == "0" or shape.layers < _FEWEST_ADAPTIVE_LAYERS:
        return [(keys, values)] * shape.layers
    return [_adapted(mode, keys, values, layer, shape.layers - 1 - layer) for layer in range(shape.layers)]


def _adapted(mode: str, keys: str, values: str, before: int, after: int) -> tuple[str, str]:
    """The fork's layer-adaptive modes, for a layer with so many layers of any kind before and after it."""
    if is_turbo(keys) and {"1": min(before, after) < 4, "2": after < 8}.get(mode):
        return "q8_0", "q8_0"
    if is_turbo(values) and mode in ("5", "6", "7"):
        is_raised = after < 8 if mode == "6" else min(before, after) < 2
        return keys, ("q8_0" if mode == "7" else "turbo4") if is_raised else "turbo2"
    return keys, values


def kv_bytes_per_token(settings: LlamaSettings, shape: Shape) -> list[int]:
    """For each layer."""
    return [
        row_bytes(keys, heads, shape.key_size) + row_bytes(values, heads, shape.value_size)
        for heads, (keys, values) in zip(shape.kv_heads, cache_types(settings, shape), strict=True)
    ]


@lru_cache(maxsize=256)
def row_bytes(cache_type: str, heads: int, head_size: int) -> int:
    if fork := fork_with(cache_type):
        return heads * -(-head_size // _FORK_GROUP) * fork.cache_types[cache_type]
    if cache_type not in BY_NAME:
        raise InputError(f"The size of the cache type {cache_type} is not known.", "Use f16, q8_0 or q4_0.")
    return BY_NAME[cache_type].bytes_for(heads * head_size)


def pads_one_cache(settings: LlamaSettings, shape: Shape) -> bool:
    """Whether a fork's padding leaves K's and V's heads of two sizes, for which CUDA has no attention kernel."""
    used = zip(cache_types(settings, shape), shape.kv_heads, strict=True)
    is_padded = shape.key_size == shape.value_size and shape.key_size % _FORK_GROUP != 0
    return is_padded and any(
        heads and bool(fork_with(keys)) != bool(fork_with(values)) for (keys, values), heads in used
    )


def state_bytes(shape: Shape) -> int:
    """For one sequence in one linear-attention layer; always 32-bit."""
    linear = shape.linear
    return 4 * (linear.state_values + (linear.kernel - 1) * linear.convolution_width) if linear else 0


def saved_prompt_bytes(settings: LlamaSettings, shape: Shape) -> int:
    """RAM that fills in use: the prompt cache, and the copies of the recurrent state that each slot can go back to."""
    checkpoints = settings.checkpoints * settings.parallel
    if settings.is_lean:
        distance = max(settings.checkpoint_step, 1)
        checkpoints = min(checkpoints, settings.cells // distance + 2 * settings.parallel)
    return settings.prompt_cache_mib * MIB + checkpoints * shape.linear_layers * state_bytes(shape)
