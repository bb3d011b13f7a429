"""The ways to make a recipe smaller. An axis is one kind of change, and yields ever larger moves of that kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from qwenstack.errors import QwenstackError
from qwenstack.fit.memory import Plan
from qwenstack.fit.model.catalog import smaller_variants
from qwenstack.fit.model.lookup import Models
from qwenstack.fit.model.shape import Model
from qwenstack.fit.plan import plan
from qwenstack.host.values import Host
from qwenstack.recipe.schema import Recipe

USEFUL_CONTEXT = 32768
_SHORTEST_CONTEXT = 1024


@dataclass(frozen=True)
class Step:
    changes: dict[str, Any]
    gave_up: str
    """One or more sentences."""
    parts: tuple["Step", ...] = ()
    """The moves that it combines, if several."""


@dataclass(frozen=True)
class Situation:
    recipe: Recipe
    host: Host
    models: Models
    model: Model | None
    plan: Plan | None
    """None, like `model`, when the model cannot be sized."""

    @classmethod
    def of(cls, recipe: Recipe, host: Host, models: Models) -> "Situation":
        try:
            return cls(recipe, host, models, models.of(recipe), plan(recipe, host, models))
        except QwenstackError:
            return cls(recipe, host, models, None, None)

    @property
    def fits(self) -> bool:
        return self.plan is not None and not self.plan.shortfall


Axis = Callable[[Situation], Iterator[Step]]


def shorter_context(now: Situation, floor: int = _SHORTEST_CONTEXT) -> Iterator[Step]:
    start = now.recipe.context or (now.plan.context if now.plan else now.recipe.model_context) or USEFUL_CONTEXT
    context = 1 << (start * 3 // 4 or 1).bit_length() - 1
    while context >= floor:
        yield Step({"context": context}, f"The context shrinks to {context:,} tokens.")
        context //= 2


def useful_context(now: Situation) -> Iterator[Step]:
    return shorter_context(now, USEFUL_CONTEXT)


def smaller_quant(now: Situation) -> Iterator[Step]:
    for variant in smaller_variants(now.recipe):
        cost = (
            f"The weights become {variant.name}: a smaller quant, less exact, and {variant.size / 1e9:.1f} GB to fetch."
        )
        yield Step(variant.changes, cost)


def no_speculation(now: Situation) -> Iterator[Step]:
    if now.recipe.speculative_tokens:
        yield Step({"speculative_tokens": 0}, "Multi-token prediction is off, so generation is slower.")
