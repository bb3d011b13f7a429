"""One model on one host: the best quant, context and drafting that fit, for an aim."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from qwenstack.engines import engine_for, lint
from qwenstack.engines.known_models import Variant
from qwenstack.engines.plan import Situation
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.speed import speed_of
from qwenstack.engines.values import Fields
from qwenstack.facts.aims import quant_cost
from qwenstack.facts.models.gguf_names import quant_in
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import Speed
from qwenstack.findings import errors_in
from qwenstack.sizing.ladder import after, first_fitting

_CONTEXTS = (131072, 98304, 65536, 32768, 16384, 8192)
_DRAFT_TOKENS = 2
_USUAL_DEPTH = 16384
"""Speeds are compared with this much in the context, so that a longer context is not held against a choice."""
_BYTES_FOR_A_POINT = 20e9
"""Enough to prefer the smaller of two downloads that are otherwise alike."""
_KEPT = 2
_OWN_POINTS = 0.5
"""The file that a recipe was written for wins a near tie."""
_STORED_POINTS = 1.5
"""A quant that is here already beats a slightly better one that is a long download away."""


@dataclass(frozen=True)
class Candidate:
    situation: Situation[Any]
    sizing: Sizing
    bits: float
    """For each weight, on average."""
    speed: Speed | None
    score: float

    @property
    def context(self) -> int:
        assert self.situation.plan
        return self.situation.plan.context

    @property
    def download(self) -> int:
        assert self.situation.model
        return self.situation.model.size

    @property
    def summary(self) -> str:
        drafts = self.situation.settings.draft_tokens
        drafting = f", drafting {drafts} tokens" * bool(drafts)
        return f"{self.quant} weights and a context of {self.context:,}{drafting}"

    @property
    def quant(self) -> str:
        recipe = self.situation.recipe
        return quant_in(recipe.model_file or recipe.model) or ("full" if self.bits > 12 else f"{self.bits:.0f}-bit")


def candidates(
    start: Situation[Any], quants: Sequence[Variant], preferences: Preferences, stored: Collection[str] = ()
) -> list[Candidate]:
    """The two best quants that fit, each in its best form. Without `quants`, the recipe keeps its weights."""
    found: list[Candidate] = []
    own = (start.recipe.model, start.recipe.model_file)
    for quant in sorted(quants, key=lambda quant: -quant.size) or [Variant("", 0, {})]:
        situation = start.with_fields(**quant.changes)
        bonus = _STORED_POINTS * (quant.name in stored) + _OWN_POINTS * ((situation.recipe.model, quant.name) == own)
        to_beat = found[-1].score - bonus if len(found) == _KEPT else -inf
        if situation.model and (best := _best_form(situation, quant.changes, preferences, to_beat)):
            found = sorted([*found, replace(best, score=best.score + bonus)], key=lambda each: -each.score)[:_KEPT]
    return found


def _best_form(
    situation: Situation[Any], weights: Fields, preferences: Preferences, to_beat: float
) -> Candidate | None:
    """Sizing is slow, so a form is skipped when it could not win at any speed, or when a smaller one did not fit."""
    assert situation.model
    best, ceiling, contexts = None, -_weights_cost(situation.model), _contexts(situation, preferences)

    def form(context: int, drafts: Fields) -> Candidate | None:
        changes = preferences.allowed({"context": context} | drafts)
        return _sized(situation.with_fields(**changes), weights | changes, preferences)

    for drafts in _draftings(situation, preferences) if ceiling > to_beat else ():
        if not (shortest := form(contexts[-1], drafts)):
            continue
        # No longer context is faster than the shortest.
        without_context = shortest.score + preferences.aim.context_cost(shortest.context)
        for context in contexts:
            if without_context - preferences.aim.context_cost(context) <= to_beat:
                break
            if (tried := shortest if context == contexts[-1] else form(context, drafts)) and tried.score > to_beat:
                best, to_beat = tried, tried.score
    return best


def _contexts(situation: Situation[Any], preferences: Preferences) -> list[int]:
    assert situation.model
    longest = min(situation.model.shape.context, preferences.aim.context)
    if not situation.recipe.uses_gpu:  # a CPU takes minutes over a long prompt
        longest = min(longest, situation.recipe.context or 32768)
    return [longest, *(context for context in _CONTEXTS if context < longest and "context" not in preferences.held)]


def _draftings(situation: Situation[Any], preferences: Preferences) -> list[Fields]:
    """Drafting gains nothing once several requests share each step."""
    assert situation.model
    off = {"speculative_tokens": 0} if situation.settings.draft_tokens else {}
    on = {"speculative_tokens": situation.settings.draft_tokens or _DRAFT_TOKENS}
    if not situation.model.shape.draft_layers or preferences.aim.requests > 1 or not situation.recipe.uses_gpu:
        return [off]
    is_safe = len(lint(situation.recipe.model_copy(update=on))) <= len(lint(situation.recipe.model_copy(update=off)))
    return [on, off] if is_safe and "speculative_tokens" not in preferences.held else [off]


def _sized(situation: Situation[Any], changes: Fields, preferences: Preferences) -> Candidate | None:
    sizing = engine_for(situation.recipe).sizing.sized(situation, preferences)
    if sizing is None:
        return None
    flags = situation.recipe.flags | sizing.changes.get("flags", {})
    return scored(
        situation.with_fields(**sizing.changes | {"flags": flags}),
        replace(sizing, changes=changes | sizing.changes),
        preferences,
    )


def cut_down(situation: Situation[Any], preferences: Preferences) -> Candidate | None:
    """The recipe as it stands, or with the cheapest changes that make it fit."""
    if situation.fits:
        return scored(situation, Sizing(), preferences)
    step = first_fitting(situation) if situation.plan else None
    if (
        step is None
        or preferences.held & step.changes.keys()
        or errors_in(lint((then := after(situation, step)).recipe))
    ):
        return None
    return scored(
        then, Sizing(step.changes, (f"It is cut down to the memory that is free. {step.gave_up}",)), preferences
    )


def scored(situation: Situation[Any], sizing: Sizing, preferences: Preferences) -> Candidate:
    assert situation.model and situation.plan
    speed = speed_of(situation) or None
    costs = _weights_cost(situation.model) + preferences.aim.context_cost(situation.plan.context)
    if speed:
        costs += preferences.aim.speed_cost(1 / speed.seconds_at(min(_USUAL_DEPTH, situation.plan.context)))
    return Candidate(situation, sizing, _bits(situation.model), speed, -costs)


def _bits(model: Model) -> float:
    return 8 * model.size / (model.shape.parameters + model.shape.draft_parameters)


def _weights_cost(model: Model) -> float:
    return quant_cost(_bits(model)) + model.size / _BYTES_FOR_A_POINT
