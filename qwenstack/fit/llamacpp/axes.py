"""What a llama.cpp recipe can give up, from the cheapest to the dearest."""

from collections.abc import Iterator
from typing import Any

from qwenstack.engines.llamacpp import ALL_LAYERS
from qwenstack.fit.flags import number_flag
from qwenstack.fit.llamacpp.fitting import best_split, gpus_in_use, layout_of
from qwenstack.fit.llamacpp.settings import DEFAULT_PROMPT_CACHE_MIB, DEFAULT_UBATCH, fit_targets, places_weights
from qwenstack.fit.moves import Axis, Situation, Step, no_speculation, shorter_context, smaller_quant, useful_context
from qwenstack.host.values import MIB

_Q8_BLOCK = 32


def _engine_places(now: Situation) -> bool:
    return places_weights(now.recipe, len(gpus_in_use(now.recipe, now.host)))


def split_for(now: Situation, changes: dict[str, Any]) -> dict[str, Any]:
    """These changes, with the tensor split that suits them."""
    recipe = now.recipe.model_copy(update=changes)
    gpus = gpus_in_use(recipe, now.host)
    split = best_split(layout_of(recipe, now.model, gpus, now.host), gpus, now.host) if now.model else None
    return changes | ({"tensor_split": split} if split else {})


def better_split(now: Situation) -> Iterator[Step]:
    if not _engine_places(now) and (changes := split_for(now, {})):
        layers = " and ".join(map(str, changes["tensor_split"]))
        yield Step(changes, f"The cards take {layers} layers, which costs next to nothing.")


def smaller_prompt_cache(now: Situation) -> Iterator[Step]:
    current = DEFAULT_PROMPT_CACHE_MIB if now.recipe.prompt_cache_mib is None else now.recipe.prompt_cache_mib
    for size in (size for size in (4096, 2048, 0) if size < current):
        state = f"shrinks to {size} MiB" if size else "is off"
        yield Step({"prompt_cache_mib": size}, f"The prompt cache {state}, so going back to an older chat is slower.")


def fewer_checkpoints(now: Situation) -> Iterator[Step]:
    if now.model and now.model.shape.linear and number_flag(now.recipe, "ctx-checkpoints", 32) > 4:
        yield Step({"flags": {"ctx-checkpoints": 4}}, "Fewer checkpoints are kept, so editing an old turn is slower.")


def quantised_cache(now: Situation) -> Iterator[Step]:
    recipe, shape = now.recipe, now.model.shape if now.model else None
    if shape and (shape.key_size % _Q8_BLOCK or shape.value_size % _Q8_BLOCK):
        return
    wide = [name for name in ("cache_type_k", "cache_type_v") if getattr(recipe, name) in (None, "f32", "f16", "bf16")]
    if wide:
        changes = dict.fromkeys(wide, "q8_0") | ({"flash_attention": "on"} if recipe.flash_attention == "off" else {})
        yield Step(changes, "The KV cache is kept in 8 bits (q8_0), which costs a little precision.")


def smaller_passes(now: Situation) -> Iterator[Step]:
    if (now.recipe.ubatch_size or 0) > DEFAULT_UBATCH:
        yield _pass_of(DEFAULT_UBATCH)


def smallest_passes(now: Situation) -> Iterator[Step]:
    if (now.recipe.ubatch_size or DEFAULT_UBATCH) > 128:
        yield _pass_of(128)


def _pass_of(tokens: int) -> Step:
    return Step({"ubatch_size": tokens}, f"Prompts are read {tokens} tokens at a time, which is slower.")


def wider_margin(now: Situation) -> Iterator[Step]:
    if now.recipe.uses_gpu and _engine_places(now):
        for more in (512, 1024, 2048, 4096):
            target = fit_targets(now.recipe, 1)[0] // MIB + more
            yield Step({"fit_target": target}, f"llama.cpp leaves {target} MiB free, so more weights stay in RAM.")


def experts_in_ram(now: Situation) -> Iterator[Step]:
    if now.recipe.uses_gpu and now.model and now.model.shape.experts and not _engine_places(now):
        for layers in range((now.recipe.cpu_experts or 0) + 1, now.model.shape.layers + 1):
            cost = f"The experts of {layers} layers stay in RAM, which is slower." if layers > 1 else _ONE_LAYER
            yield Step(split_for(now, {"cpu_experts": layers}), cost)


_ONE_LAYER = "The experts of one layer stay in RAM, which is a little slower."


def one_sequence(now: Situation) -> Iterator[Step]:
    if now.recipe.parallel != 1:
        yield Step({"parallel": 1}, "One request is served at a time.")


def layers_in_ram(now: Situation) -> Iterator[Step]:
    if now.recipe.uses_gpu and not _engine_places(now):
        if now.model is None:
            unplaced = {"gpu_layers": None, "cpu_experts": None, "tensor_split": None, "flags": {"fit": "on"}}
            yield Step(unplaced, "llama.cpp's own fitting keeps what finds no room in RAM, which is slower.")
            return
        given = ALL_LAYERS if now.recipe.gpu_layers is None else now.recipe.gpu_layers
        for layers in reversed(range(2, min(given, now.model.shape.layers + 1))):
            yield Step(split_for(now, {"gpu_layers": layers}), f"Only {layers} layers run on the GPU: much slower.")


AXES: tuple[Axis, ...] = (
    better_split,
    smaller_prompt_cache,
    fewer_checkpoints,
    quantised_cache,
    wider_margin,
    experts_in_ram,
    smaller_prompt_cache,  # again, as the experts may now crowd it
    fewer_checkpoints,
    smaller_passes,
    no_speculation,
    useful_context,
    one_sequence,
    smaller_quant,
    smallest_passes,
    shorter_context,
    layers_in_ram,
)
