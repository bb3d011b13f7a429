"""One model on one host: the best quant, context and drafting that fit, for an aim."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from qwenstack.engines import engine_for, lint
from qwenstack.engines.known_models import Variant
from qwenstack.engines.plan import Situation
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.speed import speed_of
from qwenstack.engines.values import Fields
from qwenstack.errors import QwenstackError
from qwenstack.facts.cards import card_of
from qwenstack.facts.models.gguf_names import quant_in
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import Speed
from qwenstack.findings import errors_in
from qwenstack.sizing.ladder import after, first_fitting
from qwenstack.sizing.quality import loss_of

_CONTEXTS = (262144, 196608, 131072, 98304, 65536, 49152, 32768, 16384, 8192)
_CPU_CONTEXT = 32768
"""A CPU takes minutes over a longer prompt."""
_DRAFT_TOKENS, _DEEP_DRAFT_TOKENS = 2, 7
_FAST_CARD = 1500
"""In GB a second."""
_USUAL_DEPTH = 16384
"""Speeds are compared with this much in the context, so that a longer context is not held against a choice."""
_KEPT = 2
_STORED_MERIT = 1.5
"""A quant that is here already beats a slightly better one that is a long download away."""
_SPEED_KEPT, _SPEED_KEPT_WHEN_SLOW = 0.55, 0.8
"""The share of the best form's speed that a larger quant must keep."""
_COMFORTABLE = 1.5
"""How many times the needed speed is no longer slow."""
_NEARLY = 0.75
"""The share of the needed context for which no whole layer is sent to the CPU."""
_OWN_WEIGHTS = Variant("", 0, {})


@dataclass(frozen=True, eq=False)
class StartingRecipe:
    """A recipe on some of a host's GPUs, and the quants that it may take. Without any, it keeps its weights."""

    situation: Situation[Any]
    quants: Sequence[Variant] = ()
    extends: str = ""
    sizing: Sizing = field(default_factory=Sizing)
    """What made `situation` of the recipe that it extends."""


@dataclass(frozen=True)
class Candidate:
    start: StartingRecipe
    weights: Variant
    situation: Situation[Any]
    sizing: Sizing
    speed: Speed | None
    merit: float
    """What it loses by its quant, context and speed, in percent of the model's score. It is negative."""

    @property
    def model(self) -> Model:
        assert self.situation.model
        return self.situation.model

    @property
    def context(self) -> int:
        assert self.situation.plan
        return self.situation.plan.context

    @property
    def loss(self) -> float:
        return loss_of(self.weights, self.model.bits)

    @property
    def usual_speed(self) -> float:
        """What it is ranked by: the total of several requests, or the speed of one."""
        if self.speed is None:
            return inf
        if self.speed.streams > 1:
            return self.speed.total.value
        return 1 / self.speed.seconds_at(min(_USUAL_DEPTH, self.context))

    @property
    def download(self) -> int:
        return self.model.size + self.model.table_bytes

    @property
    def summary(self) -> str:
        drafts = self.situation.settings.draft_tokens
        drafting = f", drafting {drafts} tokens" if drafts else ""
        return f"{self.quant} weights and a context of {self.context:,}{drafting}"

    @property
    def quant(self) -> str:
        recipe, bits = self.situation.recipe, self.model.bits
        return quant_in(recipe.model_file or recipe.model) or ("full" if bits > 12 else f"{bits:.0f}-bit")


def candidates(
    starts: Sequence[StartingRecipe], preferences: Preferences, stored: Collection[str] = ()
) -> list[Candidate]:
    """The best form of the model, grown into the memory that is spare, and then the best forms of other quants."""
    aim = preferences.aim
    found = _best_forms(starts, replace(preferences, at_any_speed=False), stored, aim.wanted_context, [])
    is_enough = found and (found[0].context >= _NEARLY * aim.needed_context or "context" in preferences.held)
    if preferences.at_any_speed and not is_enough:  # whole layers go to the CPU only for the context that is needed
        found = _best_forms(starts, preferences, stored, aim.needed_context, found)
    if not found or found[0].sizing.spills:
        return found
    keeps_quant = found[0].weights.name in stored or aim.requests > 1
    best = found[0] if keeps_quant else _with_best_quant(found[0], starts, preferences)
    grown = _with_longest_context(best, preferences)
    return [replace(grown, merit=found[0].merit), *(each for each in found if each.weights.name != grown.weights.name)]


def _best_forms(
    starts: Sequence[StartingRecipe],
    preferences: Preferences,
    stored: Collection[str],
    longest: int,
    found: list[Candidate],
) -> list[Candidate]:
    """The two best quants, each in its best form, among those `found` already and those of these starts."""
    for start, quant in _largest_first(starts):
        bonus = _STORED_MERIT if quant.name in stored else 0
        same = [each for each in found if each.weights.name == quant.name]
        to_beat = same[0].merit if same else found[-1].merit if len(found) == _KEPT else -inf
        if best := _best_form(start, quant, preferences, longest, to_beat - bonus):
            others = (each for each in found if each.weights.name != quant.name)
            found = sorted([*others, replace(best, merit=best.merit + bonus)], key=lambda each: -each.merit)[:_KEPT]
    return found


def _largest_first(starts: Sequence[StartingRecipe]) -> list[tuple[StartingRecipe, Variant]]:
    pairs = [(start, quant) for start in starts for quant in start.quants or [_OWN_WEIGHTS]]
    return sorted(pairs, key=lambda pair: -pair[1].size)


def _loss_with(start: StartingRecipe, quant: Variant) -> float:
    """Infinite for weights that cannot be sized."""
    try:
        model = start.situation.models.of(start.situation.recipe.model_copy(update=quant.changes))
    except QwenstackError:
        return inf
    return loss_of(quant, model.bits)


def _best_form(
    start: StartingRecipe, quant: Variant, preferences: Preferences, longest: int, to_beat: float
) -> Candidate | None:
    """Sizing is slow, so a form is skipped when it could not win at any speed, or when a smaller one did not fit."""
    if -_loss_with(start, quant) <= to_beat:
        return None
    situation, aim = start.situation.with_fields(**quant.changes), preferences.aim
    best, contexts = None, _contexts(situation, preferences, longest)
    for drafts in _draftings(situation, preferences):
        if not (shortest := _form(start, quant, drafts | {"context": contexts[-1]}, preferences)):
            continue
        # No longer context is faster than the shortest.
        without_context = shortest.merit + aim.context_cost(shortest.context)
        for context in contexts:
            if without_context - aim.context_cost(context) <= to_beat:
                break
            is_tried = context == contexts[-1]
            tried = shortest if is_tried else _form(start, quant, drafts | {"context": context}, preferences)
            if tried and tried.merit > to_beat:
                best, to_beat = tried, tried.merit
    return best


def _with_best_quant(best: Candidate, starts: Sequence[StartingRecipe], preferences: Preferences) -> Candidate:
    """Spare memory buys quality first, as long as the context and the drafting stay, and it is still fast."""
    comfortable = _COMFORTABLE * preferences.aim.needed_speed
    slowest = max(_SPEED_KEPT * best.usual_speed, min(comfortable, _SPEED_KEPT_WHEN_SLOW * best.usual_speed))
    same = _drafting_of(best) | {"context": best.situation.recipe.context}
    alike = [start for start in starts if start.situation.recipe.engine == best.situation.recipe.engine]
    for start, quant in _largest_first(alike):
        if quant.size <= best.weights.size or _loss_with(start, quant) >= best.loss:
            continue
        tried = _form(start, quant, same, preferences)
        if tried and not tried.sizing.spills and tried.usual_speed >= slowest:
            return tried
    return best


def _with_longest_context(best: Candidate, preferences: Preferences) -> Candidate:
    longer = (context for context in _contexts(best.situation, preferences, _CONTEXTS[0]) if context > best.context)
    for context in () if "context" in preferences.held else longer:
        tried = _form(best.start, best.weights, _drafting_of(best) | {"context": context}, preferences)
        if tried and not tried.sizing.spills:
            return tried
    return best


def _drafting_of(found: Candidate) -> Fields:
    return {"speculative_tokens": found.situation.recipe.speculative_tokens}


def _contexts(situation: Situation[Any], preferences: Preferences, longest: int) -> list[int]:
    assert situation.model
    longest = min(longest, situation.model.shape.context)
    if not situation.recipe.uses_gpu:
        longest = min(longest, situation.recipe.context or _CPU_CONTEXT)
    return [longest, *(context for context in _CONTEXTS if context < longest and "context" not in preferences.held)]


def _draftings(situation: Situation[Any], preferences: Preferences) -> Iterator[Fields]:
    """Drafting gains nothing once several requests share each step."""
    assert situation.model
    recipe, drafts = situation.recipe, situation.settings.draft_tokens
    off = {"speculative_tokens": 0} if drafts else {}
    on = {"speculative_tokens": _depth(situation, situation.model)}
    may_draft = recipe.uses_gpu and preferences.aim.requests == 1 and "speculative_tokens" not in preferences.held
    can_draft = may_draft and (situation.model.shape.draft_layers or situation.model.drafter)
    if can_draft and (drafts or len(lint(recipe.model_copy(update=on))) <= len(lint(recipe))):
        yield on
    yield off


def _depth(situation: Situation[Any], model: Model) -> int:
    """How far to draft. On the fastest cards, a dense model is reported to gain up to a depth of 7."""
    if model.drafter or model.shape.experts or situation.host.shares_ram:
        return situation.settings.draft_tokens or _DRAFT_TOKENS
    is_fast = all((card := card_of(gpu)) and card.bandwidth >= _FAST_CARD for gpu in situation.gpus)
    return _DEEP_DRAFT_TOKENS if is_fast else _DRAFT_TOKENS


def _form(start: StartingRecipe, quant: Variant, changes: Fields, preferences: Preferences) -> Candidate | None:
    changes = quant.changes | preferences.allowed(changes)
    situation = start.situation.with_fields(**changes)
    if situation.model is None or not (sizing := engine_for(situation.recipe).sizing.sized(situation, preferences)):
        return None
    flags = situation.recipe.flags | sizing.changes.get("flags", {})
    placed = situation.with_fields(**sizing.changes | {"flags": flags})
    if placed.plan is None or not placed.plan.fits:
        return None
    return _weighed(start, quant, placed, replace(sizing, changes=changes | sizing.changes), preferences)


def cut_down(situation: Situation[Any], preferences: Preferences) -> Candidate | None:
    """The recipe as it stands, or with the cheapest changes that make it fit."""
    start = StartingRecipe(situation)
    if situation.fits:
        return _weighed(start, _OWN_WEIGHTS, situation, Sizing(), preferences)
    step = first_fitting(situation) if situation.plan else None
    if step is None or preferences.held & step.changes.keys():
        return None
    smaller = after(situation, step)
    sizing = Sizing(step.changes, (f"It is cut down to the memory that is free. {step.gave_up}",))
    return None if errors_in(lint(smaller.recipe)) else _weighed(start, _OWN_WEIGHTS, smaller, sizing, preferences)


def _weighed(
    start: StartingRecipe, quant: Variant, situation: Situation[Any], sizing: Sizing, preferences: Preferences
) -> Candidate:
    aim = preferences.aim
    found = Candidate(start, quant, situation, sizing, speed_of(situation, streams=aim.requests) or None, 0)
    speed_cost = aim.speed_cost(found.usual_speed) + aim.prompt_cost(found.speed.prompt.value) if found.speed else 0
    return replace(found, merit=-found.loss - aim.context_cost(found.context) - speed_cost)
