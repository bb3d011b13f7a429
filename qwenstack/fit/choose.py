"""Picks a built-in recipe for a host, and sizes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from qwenstack.engines.llamacpp import ALL_LAYERS
from qwenstack.fit.ladder import first_fitting
from qwenstack.fit.llamacpp.axes import split_for
from qwenstack.fit.llamacpp.estimate import TIGHT
from qwenstack.fit.llamacpp.settings import DEFAULT_UBATCH
from qwenstack.fit.model.catalog import smaller_variants
from qwenstack.fit.model.lookup import Models
from qwenstack.fit.moves import USEFUL_CONTEXT, Situation
from qwenstack.fit.search import first_true
from qwenstack.host.compatibility import cuda_findings
from qwenstack.host.values import GIB, MIB, Host, gib
from qwenstack.loading import load_recipe, with_changes
from qwenstack.recipe.schema import Recipe

_SPARK, _DATACENTER, _CARDS, _CPU = "gb10-nvfp4", "datacenter-80gb", "desktop-16gb", "cpu-demo"
_DATACENTER_MEMORY = 70 * GIB
_DESKTOP_FROM = 200 * MIB
_DESKTOP_GROWTH = GIB
_MOST_THREADS_BEYOND_CORES = 12


@dataclass(frozen=True)
class Choice:
    extends: str
    changes: dict[str, Any] = field(default_factory=dict)
    reasons: tuple[str, ...] = ()


def choose(host: Host) -> Choice:
    models = Models(ask_hub=False)
    if any(gpu.is_gb10 for gpu in host.gpus):
        return _adapted(
            Choice(_SPARK, {}, ("This is a DGX Spark, where NVFP4 on vLLM is reported fastest.",)), host, models
        )
    cards = [gpu for gpu in host.gpus if gpu.memory_total and not gpu.shares_ram]
    if not cards:
        return _demo(host, models, _why_no_card(host))
    largest = max(cards, key=lambda gpu: (gpu.memory_total or 0) - (gpu.memory_used or 0))
    free = (largest.memory_total or 0) - (largest.memory_used or 0)
    if free >= _DATACENTER_MEMORY and not cuda_findings(load_recipe(_DATACENTER), replace(host, gpus=(largest,))):
        changes = {"container": {"gpus": str(largest.index)}} if len(host.gpus) > 1 else {}
        reason = f"GPU {largest.index} has {gib(free)} free: room for FP8 weights on vLLM, and many requests at once."
        return _adapted(Choice(_DATACENTER, changes, (reason,)), host, models)
    too_small = f"Not even the smallest quant of Qwen3.6 fits this host ({host.describe()})"
    return _on_cards(host, models) or _demo(host, models, too_small)


def _why_no_card(host: Host) -> str:
    if host.gpu_problem:
        return f"The GPUs could not be listed ({host.gpu_problem})"
    return f"No built-in recipe is made for {host.gpus[0].name}" if host.gpus else "This host has no NVIDIA GPU"


def _demo(host: Host, models: Models, why: str) -> Choice:
    return _adapted(Choice(_CPU, {}, (f"{why}, so it gets a small model on the CPU.",)), host, models)


def _adapted(choice: Choice, host: Host, models: Models) -> Choice:
    now = Situation.of(with_changes(load_recipe(choice.extends), choice.changes), host, models)
    if now.fits or not (step := first_fitting(now)):
        return choice
    reason = f"As it stands, it does not fit the memory that is free. {step.gave_up}"
    return Choice(choice.extends, choice.changes | step.changes, (*choice.reasons, reason))


def _on_cards(host: Host, models: Models) -> Choice | None:
    base = load_recipe(_CARDS)
    has_desktop = host.is_wsl or any((gpu.memory_used or 0) > _DESKTOP_FROM for gpu in host.gpus)
    fixed: dict[str, Any] = {"threads": _threads(host, has_desktop), "gpu_layers": ALL_LAYERS, "flags": {"fit": "off"}}
    reasons = [f"This host has {host.describe()}, which suits llama.cpp."]
    if cuda_findings(base, host):
        fixed["build"] = "llamacpp"
        reasons.append("The official image does not suit this driver or card, so one is built for them.")
    if has_desktop:
        reasons.append(f"Other programs use the GPU, so {gib(_DESKTOP_GROWTH)} stays free for them to grow.")
    recipe, cautious = with_changes(base, fixed), _with_margins(host, has_desktop)
    for changes in _candidates(base):
        now = Situation.of(with_changes(recipe, changes), cautious, models)
        if (placed := _placed(now, must_stay_on_gpu="prompt_cache_mib" not in changes)) is not None:
            sized = with_changes(now.recipe, placed)
            changed = {key: value for key, value in (changes | placed).items() if value != getattr(base, key)}
            return Choice(_CARDS, fixed | changed, (*reasons, *_explained(base, sized)))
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


def _placed(now: Situation, must_stay_on_gpu: bool) -> dict[str, Any] | None:
    """The fewest experts in RAM, and the split, with which everything fits."""

    def trial(layers: int) -> tuple[dict[str, Any], Situation]:
        changes = split_for(now, {"cpu_experts": layers or None})
        return changes, Situation.of(now.recipe.model_copy(update=changes), now.host, now.models)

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
