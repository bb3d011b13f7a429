"""Picks a built-in recipe for a host, and sizes it."""

from dataclasses import replace

from qwenstack.engines import engine_for
from qwenstack.engines.moves import Choice
from qwenstack.engines.plan import ModelSource, situation
from qwenstack.facts.host import GIB, Host, gib
from qwenstack.images.compatibility import cuda_findings
from qwenstack.loading import load_recipe, with_changes
from qwenstack.sizing.ladder import first_fitting

_SPARK, _DATACENTER, _CARDS, _CPU = "gb10-nvfp4", "datacenter-80gb", "desktop-16gb", "cpu-demo"
_DATACENTER_MEMORY = 70 * GIB


def choose(host: Host, models: ModelSource) -> Choice:
    if any(gpu.is_gb10 for gpu in host.gpus):
        return _adapted(Choice(_SPARK, {}, ("This is a DGX Spark, where NVFP4 is reported fastest.",)), host, models)
    cards = [gpu for gpu in host.gpus if gpu.memory_total and not gpu.shares_ram]
    if not cards:
        return _demo(host, models, _why_no_card(host))
    largest = max(cards, key=lambda gpu: (gpu.memory_total or 0) - (gpu.memory_used or 0))
    free = (largest.memory_total or 0) - (largest.memory_used or 0)
    if free >= _DATACENTER_MEMORY and not cuda_findings(load_recipe(_DATACENTER), replace(host, gpus=(largest,))):
        changes = {"container": {"gpus": str(largest.index)}} if len(host.gpus) > 1 else {}
        reason = f"GPU {largest.index} has {gib(free)} free: room for FP8 weights, and many requests at once."
        return _adapted(Choice(_DATACENTER, changes, (reason,)), host, models)
    too_small = f"Not even the smallest quant of Qwen3.6 fits this host ({host.describe()})"
    return _on_cards(host, models) or _demo(host, models, too_small)


def _why_no_card(host: Host) -> str:
    if host.gpu_problem:
        return f"The GPUs could not be listed ({host.gpu_problem})"
    return f"No built-in recipe is made for {host.gpus[0].name}" if host.gpus else "This host has no NVIDIA GPU"


def _demo(host: Host, models: ModelSource, why: str) -> Choice:
    return _adapted(Choice(_CPU, {}, (f"{why}, so it gets a small model on the CPU.",)), host, models)


def _adapted(choice: Choice, host: Host, models: ModelSource) -> Choice:
    now = situation(with_changes(load_recipe(choice.extends), choice.changes), host, models)
    if now.fits or not (step := first_fitting(now)):
        return choice
    reason = f"As it stands, it does not fit the memory that is free. {step.gave_up}"
    return Choice(choice.extends, choice.changes | step.changes, (*choice.reasons, reason))


def _on_cards(host: Host, models: ModelSource) -> Choice | None:
    base = load_recipe(_CARDS)
    engine = engine_for(base)
    changes, reasons = {}, [f"This host has {host.describe()}, which suits {engine.title}."]
    if cuda_findings(base, host):
        changes["build"] = engine.name
        reasons.append("The official image does not suit this driver or card, so one is built for them.")
    sized = engine.sized(situation(with_changes(base, changes), host, models), with_changes)
    return sized and Choice(_CARDS, sized.changes | changes, (*reasons, *sized.reasons))
