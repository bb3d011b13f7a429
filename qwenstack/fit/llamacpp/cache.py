"""The KV cache and the recurrent state, to the byte."""

from qwenstack.engines.llamacpp import is_turbo
from qwenstack.errors import InputError
from qwenstack.fit.flags import number_flag
from qwenstack.fit.llamacpp.settings import DEFAULT_PROMPT_CACHE_MIB, Settings
from qwenstack.fit.model.ggml_types import BY_NAME
from qwenstack.fit.model.shape import Shape
from qwenstack.host.values import MIB
from qwenstack.recipe.schema import Recipe

_TURBO_GROUP = 128
_HEADS_THAT_UPGRADE_K = 6
_FEWEST_ADAPTIVE_LAYERS = 8


def cache_types(recipe: Recipe, shape: Shape) -> list[tuple[str, str]]:
    """K's and V's type in each layer, after the upgrades that the TurboQuant fork makes without being asked."""
    keys, values = recipe.cache_type_k or "f16", recipe.cache_type_v or "f16"
    if unknown := {keys, values} - BY_NAME.keys():
        raise InputError(f"The size of the cache type {unknown.pop()} is not known.", "Use f16, q8_0 or q4_0.")
    may_upgrade = not recipe.env.get("TURBO_AUTO_ASYMMETRIC", "").startswith("0")
    if is_turbo(keys) and keys == values and may_upgrade and shape.heads >= _HEADS_THAT_UPGRADE_K * max(shape.kv_heads):
        keys = "q8_0"
    mode = recipe.env.get("TURBO_LAYER_ADAPTIVE", "7" if values == "turbo2" else "0")
    if shape.layers < _FEWEST_ADAPTIVE_LAYERS:
        mode = "0"
    return [_adapted(mode, keys, values, layer, shape.layers - 1 - layer) for layer in range(shape.layers)]


def _adapted(mode: str, keys: str, values: str, before: int, after: int) -> tuple[str, str]:
    """The fork's layer-adaptive modes, for a layer with so many layers of any kind before and after it."""
    if is_turbo(keys) and {"1": min(before, after) < 4, "2": after < 8}.get(mode):
        return "q8_0", "q8_0"
    if is_turbo(values) and mode in ("5", "6", "7"):
        is_raised = after < 8 if mode == "6" else min(before, after) < 2
        return keys, ("q8_0" if mode == "7" else "turbo4") if is_raised else "turbo2"
    return keys, values


def kv_bytes_per_token(recipe: Recipe, shape: Shape) -> list[int]:
    """For each layer."""
    return [
        _row(keys, heads, shape.key_size) + _row(values, heads, shape.value_size)
        for heads, (keys, values) in zip(shape.kv_heads, cache_types(recipe, shape), strict=True)
    ]


def _row(cache_type: str, heads: int, head_size: int) -> int:
    padding = -head_size % _TURBO_GROUP if is_turbo(cache_type) else 0
    return BY_NAME[cache_type].bytes_for(heads * (head_size + padding))


def state_bytes(shape: Shape) -> int:
    """For one sequence in one linear-attention layer; always 32-bit."""
    linear = shape.linear
    return 4 * (linear.state_values + (linear.kernel - 1) * linear.convolution_width) if linear else 0


def saved_prompt_bytes(recipe: Recipe, shape: Shape, settings: Settings) -> int:
    """RAM that fills in use: the prompt cache, and the copies of the recurrent state that each slot can go back to."""
    checkpoints = number_flag(recipe, "ctx-checkpoints", 32) * settings.sequences
    if settings.is_lean:
        distance = max(number_flag(recipe, "checkpoint-min-step", 8192), 1)
        checkpoints = min(checkpoints, settings.cells // distance + 2 * settings.sequences)
    prompt_cache = DEFAULT_PROMPT_CACHE_MIB if recipe.prompt_cache_mib is None else recipe.prompt_cache_mib
    return prompt_cache * MIB + checkpoints * shape.linear_layers * state_bytes(shape)
