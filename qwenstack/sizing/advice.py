"""Beyond yes or no: how far a recipe could grow, and the cheapest change that makes it fit."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from qwenstack.engines import engine_for, lint
from qwenstack.engines.moves import Concession, smaller_quant, useful_context
from qwenstack.engines.plan import Situation
from qwenstack.facts.memory import MemoryEstimate
from qwenstack.findings import errors_in
from qwenstack.search import last_true
from qwenstack.sizing.ladder import after, first_fitting, fitting_combination

_CONTEXT_STEP = 256
_MOST_SEQUENCES = 256


@dataclass(frozen=True)
class Limits:
    longest_context: int | None
    """For one request, with all else as it is. None if no context fits."""
    most_sequences: int
    """At once, each with the present context."""


def limits(situation: Situation[Any], plan: MemoryEstimate, model_context: int) -> Limits:
    shares = plan.details.get("cache_shares", 1)

    def fits_with(**changes: int) -> bool:
        tried = situation.with_fields(**changes)
        # An engine's own fitting would make room for anything, by running whole layers on the CPU.
        return tried.fits and tried.plan is not None and _gpu_layers(tried.plan) >= _gpu_layers(plan)

    contexts = range(_CONTEXT_STEP, max(model_context, plan.context) + 1, _CONTEXT_STEP)
    longest = last_true(contexts, lambda context: fits_with(context=context * shares))
    if "full_requests" in plan.details:
        return Limits(longest, plan.details["full_requests"] if situation.fits else 0)
    counts = range(1, _MOST_SEQUENCES + 1)
    return Limits(
        longest, last_true(counts, lambda count: fits_with(parallel=count, context=plan.context * count)) or 0
    )


def _gpu_layers(plan: MemoryEstimate) -> int:
    return int(plan.details.get("gpu_layers", 0))


def remedies(situation: Situation[Any]) -> list[Concession]:
    """Each single change that would do, cheapest first. Cheaper ones that keep the context may be combined."""
    found: list[Concession] = []
    axes = engine_for(situation.recipe).sizing.axes
    mild = list(takewhile(lambda axis: axis is not useful_context, axes))
    for position, axis in enumerate(axes):
        step = next((step for step in axis(situation) if _would_do(situation, step)), None)
        if step and not found and (cheaper := fitting_combination(situation, mild[:position])):
            found.append(cheaper)
        if step and all(step.changes.keys() != earlier.changes.keys() for earlier in found):
            found.append(step)
    return found or [step for step in [first_fitting(situation)] if step]


def _would_do(situation: Situation[Any], step: Concession) -> bool:
    changed = after(situation, step)
    return changed.fits and not errors_in(lint(changed.recipe))


def roomier(situation: Situation[Any]) -> Concession | None:
    """What ends a tight fit: a wider margin where the engine does the fitting, or else the largest quant that does."""
    steps = (
        step for axis in (*engine_for(situation.recipe).sizing.margin_axes, smaller_quant) for step in axis(situation)
    )
    tried = ((step, after(situation, step)) for step in steps)
    return next((step for step, then in tried if then.fits and then.plan and not then.plan.is_tight), None)


def as_options(changes: Mapping[str, Any]) -> str:
    """Changes to a recipe, as they are typed on the command line."""
    return shlex.join(word for setting in _settings(changes) for word in ("--set", setting))


def _settings(changes: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in changes.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            yield f"{prefix}{key}={text if isinstance(text, str) else json.dumps(text)}"
