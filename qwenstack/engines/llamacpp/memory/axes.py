"""What a llama.cpp recipe can give up, from the cheapest to the dearest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qwenstack.engines.llamacpp.memory.fitting import best_split, gpus_in_use, layout_of
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, DEFAULT_UBATCH, LlamaSettings
from qwenstack.engines.moves import Axis, Concession, no_speculation, shorter_context, smaller_quant, useful_context
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import MIB

_Q8_BLOCK = 32


def _engine_places(now: Situation[LlamaSettings]) -> bool:
    return now.settings.places_weights(several_gpus=len(gpus_in_use(now)) > 1)


def split_for(now: Situation[LlamaSettings], **placement: Any) -> dict[str, Any]:
    """This change of `cpu_experts` or `gpu_layers`, with the tensor split that suits it."""
    settings, gpus = replace(now.settings, **placement), gpus_in_use(now)
    split = best_split(layout_of(settings, now.model, gpus, now.host), gpus, now.host) if now.model else None
    return placement | ({"tensor_split": split} if split else {})


def better_split(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if not _engine_places(now) and (changes := split_for(now)):
        layers = " and ".join(map(str, changes["tensor_split"]))
        what = "parts of every layer" if now.settings.split_mode == "tensor" else "layers"
        yield Concession(changes, f"The cards take {layers} {what}, which costs next to nothing.")


def smaller_prompt_cache(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    for size in (size for size in (4096, 2048, 0) if size < now.settings.prompt_cache_mib):
        state = f"shrinks to {size} MiB" if size else "is off"
        yield Concession(
            {"prompt_cache_mib": size}, f"The prompt cache {state}, so going back to an older chat is slower."
        )


def fewer_checkpoints(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.model and now.model.shape.linear and now.settings.checkpoints > 4:
        yield Concession(
            {"flags": {"ctx-checkpoints": 4}}, "Fewer checkpoints are kept, so editing an old turn is slower."
        )


def quantised_cache(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    settings, shape = now.settings, now.model.shape if now.model else None
    if shape and (shape.key_size % _Q8_BLOCK or shape.value_size % _Q8_BLOCK):
        return
    types = zip(("cache_type_k", "cache_type_v"), settings.cache_types, strict=True)
    if wide := [key for key, kind in types if kind in ("f32", "f16", "bf16")]:
        changes = dict.fromkeys(wide, "q8_0") | ({} if settings.flash_attention else {"flash_attention": "on"})
        yield Concession(changes, "The KV cache is kept in 8 bits (q8_0), which costs a little precision.")


def smaller_passes(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.settings.ubatch > DEFAULT_UBATCH:
        yield _pass_of(DEFAULT_UBATCH)


def smallest_passes(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.settings.ubatch > 128:
        yield _pass_of(128)


def _pass_of(tokens: int) -> Concession:
    return Concession({"ubatch_size": tokens}, f"Prompts are read {tokens} tokens at a time, which is slower.")


def wider_margin(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.recipe.uses_gpu and _engine_places(now):
        for more in (512, 1024, 2048, 4096):
            target = now.settings.fit_targets(1)[0] // MIB + more
            yield Concession(
                {"fit_target": target}, f"llama.cpp leaves {target} MiB free, so more weights stay in RAM."
            )


def experts_in_ram(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.recipe.uses_gpu and now.model and now.model.shape.experts and not _engine_places(now):
        for layers in range(now.settings.cpu_experts + 1, now.model.shape.layers + 1):
            cost = f"The experts of {layers} layers stay in RAM, which is slower." if layers > 1 else _ONE_LAYER
            yield Concession(split_for(now, cpu_experts=layers), cost)


_ONE_LAYER = "The experts of one layer stay in RAM, which is a little slower."


def smaller_expert_cache(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if size := now.settings.expert_cache_mib:
        yield Concession(
            {"flags": {"moe-cache-mib": size // 2}}, f"The expert cache shrinks to {size // 2} MiB: slower."
        )
        yield Concession({"flags": {"moe-cache-mib": None}}, "The expert cache is off, so generation is slower.")


def one_sequence(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.settings.parallel != 1:
        yield Concession({"parallel": 1}, "One request is served at a time.")


def layers_in_ram(now: Situation[LlamaSettings]) -> Iterator[Concession]:
    if now.recipe.uses_gpu and not _engine_places(now):
        if now.model is None:
            unplaced = {"gpu_layers": None, "cpu_experts": None, "tensor_split": None, "flags": {"fit": "on"}}
            yield Concession(unplaced, "llama.cpp's own fitting keeps what finds no room in RAM, which is slower.")
            return
        given = ALL_LAYERS if now.settings.gpu_layers is None else now.settings.gpu_layers
        for layers in reversed(range(2, min(given, now.model.shape.layers + 1))):
            yield Concession(split_for(now, gpu_layers=layers), f"Only {layers} layers run on the GPU: much slower.")


AXES: tuple[Axis[LlamaSettings], ...] = (
    better_split,
    smaller_prompt_cache,
    fewer_checkpoints,
    quantised_cache,
    wider_margin,
    experts_in_ram,
    smaller_expert_cache,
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
