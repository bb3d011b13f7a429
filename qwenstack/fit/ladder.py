"""Ever smaller versions of a recipe, for when it does not fit or has run out of memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from qwenstack.engines import lint
from qwenstack.findings import errors_in
from qwenstack.fit.memory import Plan
from qwenstack.fit.model.lookup import Models
from qwenstack.fit.moves import Axis, Situation, Step
from qwenstack.fit.plan import models_for
from qwenstack.host.values import Host
from qwenstack.loading import with_changes
from qwenstack.recipe.schema import Recipe

Memory = Literal["gpu", "ram"]

_WORTH_A_START = 0.95
"""Each try can take minutes, so a step must need at most this much of what the last one did."""


@dataclass(frozen=True)
class _Rung:
    step: Step
    situation: Situation


def axes_of(recipe: Recipe) -> tuple[Axis, ...]:
    axes: tuple[Axis, ...] = import_module(f"qwenstack.fit.{recipe.engine}.axes").AXES
    return axes


def after(now: Situation, step: Step) -> Situation:
    return Situation.of(with_changes(now.recipe, step.changes), now.host, now.models)


def ladder(recipe: Recipe, host: Host, short_of: Memory | None = None, models: Models | None = None) -> list[Step]:
    """From the cheapest step to the dearest. Each holds the changes, and the costs, of those before it.

    A recipe that ran out although it seemed to fit is taken to lack GPU memory, unless `short_of` says otherwise.
    """
    start = Situation.of(recipe, host, models or models_for(host))
    short_of = short_of or ("gpu" if recipe.uses_gpu else "ram")
    rungs = list(_descent(start, short_of))
    promising = [rung for rung in rungs if rung.situation.fits]
    last = _demand(start.plan, short_of) if start.plan and (start.fits or not promising) else None
    steps: list[Step] = []
    for rung in promising or rungs:
        demand = _demand(rung.situation.plan, short_of) if rung.situation.plan else None
        if last is None or demand is None or demand <= last * _WORTH_A_START or rung is rungs[-1]:
            steps.append(rung.step)
            last = demand
    return steps


def first_fitting(start: Situation) -> Step | None:
    """The cheapest combination of changes that fits."""
    rungs = _descent(start, "gpu" if start.recipe.uses_gpu else "ram")
    return next((rung.step for rung in rungs if rung.situation.fits), None)


def _descent(now: Situation, short_of: Memory) -> Iterator[_Rung]:
    """Every move that helps, each on top of the ones before."""
    changes: dict[str, Any] = {}
    costs: dict[tuple[str, ...], str] = {}
    for axis in axes_of(now.recipe):
        for move in axis(now):
            moved = after(now, move)
            if _helps(now, moved, short_of) and not errors_in(lint(moved.recipe)):
                flags = changes.get("flags", {}) | move.changes.get("flags", {})
                now, changes = moved, changes | move.changes | ({"flags": flags} if flags else {})
                costs[(*move.changes, *move.changes.get("flags", ()))] = move.gave_up
                yield _Rung(Step(changes, " ".join(costs.values())), now)


def _helps(before: Situation, moved: Situation, short_of: Memory) -> bool:
    if before.plan is None or moved.plan is None:
        return True
    return (moved.plan.shortfall, _demand(moved.plan, short_of)) < (
        before.plan.shortfall,
        _demand(before.plan, short_of),
    )


def _demand(plan: Plan, short_of: Memory) -> int:
    """Falls with every change that makes running out less likely. Spare cache is taken, but not needed: half counts."""
    devices = [device for device in plan.devices if (device.is_gpu if short_of == "gpu" else device.is_ram)]
    later = 0 if short_of == "ram" and plan.gpu_bytes else sum(device.usage.prompt_cache for device in devices)
    return sum(device.usage.total for device in devices) - later - plan.spare_cache // 2
