"""Sizes a llama.cpp recipe for a host's cards: the quant, the context, and what stays in RAM."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from qwenstack.engines.known_models import smaller_variants
from qwenstack.engines.llamacpp.memory.axes import split_for
from qwenstack.engines.llamacpp.memory.estimate import TIGHT
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, DEFAULT_UBATCH, Settings
from qwenstack.engines.moves import USEFUL_CONTEXT, Choice
from qwenstack.engines.plan import Situation, situation
from qwenstack.engines.values import Fields
from qwenstack.facts.host import GIB, MIB, Host, gib
from qwenstack.recipe.schema import Recipe
from qwenstack.search import first_true

_DESKTOP_FROM = 200 * MIB
_DESKTOP_GROWTH = GIB
_MOST_THREADS_BEYOND_CORES = 12


def sized(now: Situation[Settings], change: Callable[[Recipe, Fields], Recipe]) -> Choice | None:
    base, host = now.recipe, now.host
    has_desktop = host.is_wsl or any((gpu.memory_used or 0) > _DESKTOP_FROM for gpu in host.gpus)
    fixed: Fields = {"threads": _threads(host, has_desktop), "gpu_layers": ALL_LAYERS, "flags": {"fit": "off"}}
    reasons = [f"Other programs use the GPU, so {gib(_DESKTOP_GROWTH)} stays free for them to grow."] * has_desktop
    recipe, cautious = change(base, fixed), _with_margins(host, has_desktop)
    for changes in _candidates(base):
        tried = situation(change(recipe, changes), cautious, now.models)
        if (placed := _placed(tried, must_stay_on_gpu="prompt_cache_mib" not in changes)) is not None:
            changed = {key: value for key, value in (changes | placed).items() if value != getattr(base, key)}
            return Choice(base.name, fixed | changed, (*reasons, *_explained(base, change(tried.recipe, placed))))
    return None


def _with_margins(host: Host, has_desktop: bool) -> Host:
    """So that nothing chosen is tight."""
    busiest = max(host.gpus, key=lambda gpu: gpu.memory_used or 0)
    margins = [_DESKTOP_GROWTH if has_desktop and gpu is busiest else TIGHT for gpu in host.gpus]
    gpus = (
        replace(gpu, memory_used=(gpu.memory_used or 0) + more) for gpu, more in zip(host.gpus, margins, strict=True)
    )
    return replace(host, gpus=tuple(gpus))


def _threads(host: Host, has_desktop: bool) -> int | None:
    if not host.threads:
        return None
    useful = min(host.threads, max(host.cores or 0, _MOST_THREADS_BEYOND_CORES))
    return max(min(useful, host.threads - 2 * has_desktop), 1)


def _candidates(base: Recipe) -> Iterator[dict[str, Any]]:
    """Best first. The first three count only if the whole model stays on the GPUs."""
    yield from ({"context": base.model_context}, {}, {"ubatch_size": DEFAULT_UBATCH})
    smaller = {"ubatch_size": DEFAULT_UBATCH, "prompt_cache_mib": 1024}
    yield from ({"prompt_cache_mib": size} for size in (None, 4096, 2048))
    for quant in [{}, *(variant.changes for variant in smaller_variants(base))]:
        yield from (quant | smaller | {"context": context} for context in (base.context, 2 * USEFUL_CONTEXT))
    yield quant | smaller | {"context": USEFUL_CONTEXT, "prompt_cache_mib": 0}


def _placed(now: Situation[Settings], must_stay_on_gpu: bool) -> dict[str, Any] | None:
    """The fewest experts in RAM, and the split, with which everything fits."""

    def trial(layers: int) -> tuple[dict[str, Any], Situation[Settings]]:
        changes = split_for(now, cpu_experts=layers) | {"cpu_experts": layers or None}
        return changes, now.but(**changes)

    def gpus_suffice(layers: int) -> bool:
        plan = trial(layers)[1].plan
        return plan is not None and not any(device.shortfall for device in plan.devices if device.is_gpu)

    layers = first_true(range(1 if must_stay_on_gpu or not now.model else now.model.shape.layers + 1), gpus_suffice)
    changes, placed = trial(layers or 0)
    return changes if placed.fits else None


def _explained(base: Recipe, sized: Recipe) -> Iterator[str]:
    if sized.model_file != base.model_file:
        yield f"The usual quant does not fit, so it gets {sized.model_file}."
    experts = f"The experts of {sized.cpu_experts} layers stay in RAM"
    yield f"{experts if sized.cpu_experts else 'The whole model is on the GPU'}, with a context of {sized.context:,}."
    if sized.tensor_split:
        yield f"The cards take {' and '.join(f'{share:g}' for share in sized.tensor_split)} layers (unmeasured)."
    if sized.ubatch_size != base.ubatch_size:
        yield f"Prompts are read {sized.ubatch_size} tokens at a time, which takes less memory."
    if sized.prompt_cache_mib is not None:
        yield f"RAM is short, so the prompt cache is held to {sized.prompt_cache_mib} MiB."
    if sized.threads:
        yield f"It uses {sized.threads} CPU threads."
