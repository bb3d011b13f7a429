"""Ever smaller versions of a recipe, for when it does not fit or has run out of memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

from qwenstack.engines import engine_for, lint
from qwenstack.engines.moves import Axis, Concession, smaller_quant
from qwenstack.engines.plan import ModelSource, Situation, situation_of
from qwenstack.facts.host import Host
from qwenstack.facts.memory import MemoryEstimate
from qwenstack.findings import errors_in
from qwenstack.loading import with_changes
from qwenstack.recipe.schema import Recipe

MemoryKind = Literal["gpu", "ram", "cache"]
"""`cache` is room within an engine's share of memory, which a smaller share would only make worse."""

_STRIDES = (0.05, 0.08, 0.12, 0.2, 0.3)
"""Each try can take minutes, so each step must save this share of what the last one needed."""


@dataclass(frozen=True)
class _Rung:
    step: Concession
    situation: Situation[Any]


def after(situation: Situation[Any], step: Concession) -> Situation[Any]:
    return situation_of(with_changes(situation.recipe, step.changes), situation.host, situation.models)


def ladder(recipe: Recipe, host: Host, models: ModelSource, short_of: MemoryKind | None = None) -> list[Concession]:
    """From the cheapest step to the dearest. Each holds the changes, and the costs, of those before it.

    A recipe that ran out although it seemed to fit is taken to lack GPU memory, unless `short_of` says otherwise.
    """
    start = situation_of(recipe, host, models)
    short_of = short_of or ("gpu" if recipe.uses_gpu else "ram")
    first = first_fitting(start) if start.plan and not start.fits else None
    situation, steps = (after(start, first), [first]) if first else (start, [])
    last = _demand(situation.plan, short_of) if situation.plan else None
    rungs = list(_descent(situation, first, engine_for(recipe).sizing.axes, short_of))
    for rung, following in zip(rungs, [*rungs[1:], None], strict=False):
        demand = _demand(rung.situation.plan, short_of) if rung.situation.plan else None
        stride = _STRIDES[min(len(steps), len(_STRIDES) - 1)]
        # All else is tried before the first download of other weights.
        is_last_resort = following is None or (rung.situation.model is situation.model is not following.situation.model)
        if last is None or demand is None or demand <= last * (1 - stride) or is_last_resort:
            steps.append(rung.step)
            last = demand
    return steps


def first_fitting(start: Situation[Any]) -> Concession | None:
    """The cheapest combination of changes that fits. Each quant gets a fresh try, as it needs fewer of the others."""
    axes = engine_for(start.recipe).sizing.axes
    quants = list(smaller_quant(start))
    tries = [(quant, list(takewhile(lambda axis: axis is not smaller_quant, axes))) for quant in (None, *quants)]
    for quant, allowed in [*tries, (quants[-1] if quants else None, axes)]:
        situation = after(start, quant) if quant else start
        if quant and situation.fits:
            return quant
        if step := fitting_combination(situation, allowed, quant):
            return step
    return None


def fitting_combination(
    situation: Situation[Any], axes: Sequence[Axis[Any]], taken: Concession | None = None
) -> Concession | None:
    """Moves along these axes, one on top of the other, until it fits."""
    rungs = _descent(situation, taken, axes, "gpu" if situation.recipe.uses_gpu else "ram")
    return next((rung.step for rung in rungs if rung.situation.fits), None)


def _descent(
    situation: Situation[Any], taken: Concession | None, axes: Sequence[Axis[Any]], short_of: MemoryKind
) -> Iterator[_Rung]:
    """Every move that helps, each on top of the ones before and of the step already taken."""
    moves = list(taken.parts or [taken]) if taken else []
    for axis in axes:
        for move in axis(situation):
            moved = after(situation, move)
            if _helps(situation, moved, short_of) and not errors_in(lint(moved.recipe)):
                situation = moved
                moves.append(move)
                yield _Rung(_combined(moves), situation)


def _combined(moves: Sequence[Concession]) -> Concession:
    """A later move of the same kind takes the place of an earlier one."""
    latest = {(*move.changes, *move.changes.get("flags", ())): move for move in moves}
    changes = {key: value for move in moves for key, value in move.changes.items()}
    if "flags" in changes:
        changes["flags"] = {name: value for move in moves for name, value in move.changes.get("flags", {}).items()}
    # A split that a later move replaced is not worth a sentence.
    kept = [
        move
        for move in latest.values()
        if any(changes[key] == value or key == "flags" for key, value in move.changes.items())
    ]
    return Concession(changes, " ".join(move.gave_up for move in kept), tuple(moves))


def _helps(before: Situation[Any], moved: Situation[Any], short_of: MemoryKind) -> bool:
    if before.plan is None or moved.plan is None:
        return True
    return (_lack(moved.plan), _demand(moved.plan, short_of)) < (_lack(before.plan), _demand(before.plan, short_of))


def _lack(plan: MemoryEstimate) -> int:
    """A lack of RAM counts for half, as there are more ways to make it up."""
    return plan.shortfall - sum(device.shortfall for device in plan.devices if not device.is_gpu) // 2


def _demand(plan: MemoryEstimate, short_of: MemoryKind) -> int:
    """Falls with every change that makes running out less likely. Spare cache is taken, but not needed: half counts."""
    devices = [device for device in plan.devices if (device.is_ram if short_of == "ram" else device.is_gpu)]
    later = 0 if short_of == "ram" and plan.gpu_bytes else sum(device.usage.prompt_cache for device in devices)
    return sum(device.usage.total for device in devices) - later - plan.spare_cache // (1 if short_of == "cache" else 2)
