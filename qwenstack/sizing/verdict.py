"""A plan as findings: what does not fit, what is tight, and what to do about it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qwenstack.engines.moves import Concession
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import MIB, gib
from qwenstack.facts.memory import Device, MemoryEstimate
from qwenstack.findings import Finding
from qwenstack.sizing.advice import as_options, remedies, roomier

DOES_NOT_FIT = "does-not-fit"
MAY_NOT_FIT = "may-not-fit"


def amount(size: int) -> str:
    return f"{size / MIB:,.0f} MiB" if abs(size) < 1000 * MIB else gib(size)


def shortage(device: Device) -> str:
    free = max((device.capacity or 0) - device.in_use, 0)
    kept = "for the system, which freezes without it" if device.is_gpu and device.is_ram else "of headroom"
    needs = amount(device.usage.total) + (f" and {amount(device.headroom)} {kept}" if device.headroom else "")
    return f"{device.name} is {amount(device.shortfall)} short: it needs {needs}, and {amount(free)} is free."


def advice_text(step: Concession) -> str:
    return f"{as_options(step.changes)}\n{step.gave_up}"


def verdict(situation: Situation[Any], plan: MemoryEstimate, found: list[Concession] | None = None) -> list[Finding]:
    """The plan's remarks, and last the answer. Its fix is the only one for the keys that it changes."""
    found = remedies(situation) if found is None and plan.shortfall else found or []
    settled = tuple(f"--set {key}=" for step in found[:1] for key in step.changes)
    remarks = (finding for finding in plan.findings if finding.code != "cache-too-small")
    return [
        *(replace(f, fix="") if f.fix.startswith(settled) else f for f in remarks),
        *_answer(situation, plan, found),
    ]


def _answer(situation: Situation[Any], plan: MemoryEstimate, found: list[Concession]) -> Iterator[Finding]:
    """An error only where the start must fail, or the machine may freeze; what may pass is a warning."""
    name = situation.recipe.name
    if plan.shortfall:
        fix = advice_text(found[0]) if found else "Free some memory, or let `qwenstack init` pick a smaller recipe."
        causes = [shortage(device) for device in plan.devices if device.shortfall]
        causes += [finding.cause for finding in plan.findings if finding.code == "cache-too-small"]
        if plan.budget_shortfall or any(map(_must_fail, plan.devices)):
            yield Finding("error", f"{name} does not fit in memory. {' '.join(causes)}", fix, code=DOES_NOT_FIT)
        else:
            yield Finding("warning", f"{name} may run out of memory. {' '.join(causes)}", fix, code=MAY_NOT_FIT)
    elif plan.is_tight:
        step = roomier(situation)
        fix = advice_text(step) if step else "Use a smaller quant, or a shorter context."
        cause = f"{name} is a tight fit: it should start, but has little memory to spare under load."
        yield Finding("warning", cause, fix, code="tight-fit")


def _must_fail(device: Device) -> bool:
    if device.is_limit:  # mapped weights can be paged out, and at worst the container alone is killed
        return False
    avoidable = device.usage.prompt_cache + (0 if device.is_gpu and device.is_ram else device.headroom)
    return device.shortfall > avoidable
