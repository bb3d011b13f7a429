"""A recipe as llama-server understands it, with the server's defaults filled in."""

import re
from dataclasses import dataclass

from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import FORK, context_shares
from qwenstack.fit.flags import list_flag, number_flag
from qwenstack.fit.model.shape import Shape
from qwenstack.host.values import MIB
from qwenstack.recipe.schema import Recipe

MAX_SEQUENCES = 256
CONTEXT_STEP = 256
DEFAULT_FIT_TARGET_MIB = 1024
DEFAULT_PROMPT_CACHE_MIB = 8192
DEFAULT_UBATCH = 512
_AUTOMATIC_SLOTS = 4
_FIRST_LEAN_BUILD = 9489
_MOVERS = {"override-tensor", "n-cpu-ffn"}
_OFF = {"off", "false", "0", "disabled"}


@dataclass(frozen=True)
class Settings:
    context: int
    """As asked for: the whole cache, which `streams` divides."""
    sequences: int
    streams: int
    ubatch: int
    flash_attention: bool
    cache_types: tuple[str, str]
    draft_tokens: int
    is_lean: bool
    """From b9489 the server reserves logits for a few tokens only, and its attention mask is 16-bit."""

    @property
    def sequence_context(self) -> int:
        return _padded(max(_padded(self.context) // self.streams, 1))

    @property
    def cells(self) -> int:
        return self.sequence_context * self.streams


def settings_of(recipe: Recipe, shape: Shape) -> Settings:
    sequences, streams = recipe.parallel or _AUTOMATIC_SLOTS, context_shares(recipe)
    per_slot = number_flag(recipe, "kv-unified-per-slot", 0)
    context = recipe.context or per_slot * sequences or shape.context * (streams if sizes_context(recipe) else 1)
    version = engine_for(recipe).version(recipe)
    build = re.fullmatch(r"b?(\d+)", version.label)
    return Settings(
        context=context,
        sequences=sequences,
        streams=streams,
        ubatch=min(recipe.ubatch_size or DEFAULT_UBATCH, recipe.batch_size or 2048, context),
        flash_attention=recipe.flash_attention != "off",
        cache_types=(recipe.cache_type_k or "f16", recipe.cache_type_v or "f16"),
        draft_tokens=(recipe.speculative_tokens or 0) if shape.draft_layers else 0,
        is_lean=version.snapshot != FORK and (not build or int(build[1]) >= _FIRST_LEAN_BUILD),
    )


def _fit_is_on(recipe: Recipe) -> bool:
    return str(recipe.flags.get("fit")).lower() not in _OFF


def sizes_context(recipe: Recipe) -> bool:
    """Whether llama.cpp's own fitting chooses the context."""
    return _fit_is_on(recipe) and not recipe.context and not {"ctx-size", "kv-unified-per-slot"} & recipe.flags.keys()


def places_weights(recipe: Recipe, gpu_count: int) -> bool:
    """Whether llama.cpp's own fitting moves weights into RAM. Any placement by hand turns that off."""
    split_by_hand = any(recipe.tensor_split or ()) or recipe.flags.get("split-mode") in ("row", "tensor")
    by_hand = recipe.gpu_layers is not None or recipe.cpu_experts or _MOVERS & recipe.flags.keys()
    return _fit_is_on(recipe) and not by_hand and not (gpu_count > 1 and split_by_hand)


def fit_targets(recipe: Recipe, count: int) -> list[int]:
    """What that fitting leaves free on each device."""
    listed = [int(part) for item in list_flag(recipe, "fit-target") for part in re.findall(r"\d{1,9}", item)]
    rest = DEFAULT_FIT_TARGET_MIB if recipe.fit_target is None else recipe.fit_target
    return [mebibytes * MIB for mebibytes in (listed + [rest] * count)[:count]]


def _padded(tokens: int) -> int:
    return tokens + -tokens % CONTEXT_STEP
