"""The ways to make a recipe smaller. An axis is one kind of change, and yields ever larger moves of that kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from qwenstack.engines.known_models import smaller_variants
from qwenstack.engines.plan import Situation
from qwenstack.engines.values import S

USEFUL_CONTEXT = 32768
_SHORTEST_CONTEXT = 1024


@dataclass(frozen=True)
class Concession:
    changes: dict[str, Any]
    gave_up: str
    """One or more sentences."""
    parts: tuple["Concession", ...] = ()
    """The moves that it combines, if several."""


Axis: TypeAlias = Callable[[Situation[S]], Iterator[Concession]]


def shorter_context(situation: Situation[Any], floor: int = _SHORTEST_CONTEXT) -> Iterator[Concession]:
    start = (
        situation.recipe.context
        or (situation.plan.context if situation.plan else situation.recipe.model_context)
        or USEFUL_CONTEXT
    )
    context = 1 << (start * 3 // 4 or 1).bit_length() - 1
    while context >= floor:
        yield Concession({"context": context}, f"The context shrinks to {context:,} tokens.")
        context //= 2


def useful_context(situation: Situation[Any]) -> Iterator[Concession]:
    return shorter_context(situation, USEFUL_CONTEXT)


def smaller_quant(situation: Situation[Any]) -> Iterator[Concession]:
    for variant in smaller_variants(situation.recipe):
        cost = (
            f"The weights become {variant.name}: a smaller quant, less exact, and {variant.size / 1e9:.1f} GB to fetch."
        )
        yield Concession(variant.changes, cost)


def no_speculation(situation: Situation[Any]) -> Iterator[Concession]:
    if situation.settings.draft_tokens:
        yield Concession({"speculative_tokens": 0}, "Multi-token prediction is off, so generation is slower.")
