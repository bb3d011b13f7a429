"""The knobs that are searched when the user names none, in the order in which their first tries are made."""

from collections.abc import Iterator, Sequence

from qwenstack.engines import engine_for
from qwenstack.engines.plan import ModelSource, Situation, situation_of
from qwenstack.engines.values import Settings
from qwenstack.errors import InputError
from qwenstack.facts.host import Host
from qwenstack.facts.knobs import Knob
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.knobs import recipe_at, value_in
from qwenstack.measure.tuning.pruning import memory_objection
from qwenstack.recipe.drafting import Drafts, drafts_of
from qwenstack.recipe.schema import Recipe

_DEEPEST_DRAFT = 8


def search_space(recipe: Recipe, goal: Goal, asked: Sequence[Knob], host: Host, models: ModelSource) -> list[Knob]:
    """The knobs asked for, or the usual ones. Each holds the recipe's own value too."""
    usual = {knob.name: knob for knob in _usual_knobs(situation_of(recipe, host, models), goal)}
    knobs = [_with_first_try(knob, usual.get(knob.name)) for knob in asked] or list(usual.values())
    knobs = [wider for knob in knobs if len((wider := knob.including(value_in(recipe, knob.name))).values) > 1]
    if not knobs:
        raise InputError("There is nothing to search.", "Give --space a value that the recipe does not have yet.")
    order = {name: position for position, name in enumerate(usual)}
    return sorted(knobs, key=lambda knob: order.get(knob.name, len(order)))


def _with_first_try(asked: Knob, usual: Knob | None) -> Knob:
    """The usual first try, or the nearest number to it that the user allows."""
    first_try = usual.first_try if usual else None
    if first_try and first_try.isdecimal() and asked.is_ordered:
        target = int(first_try)
        first_try = min(asked.values, key=lambda value: abs(int(value) - target))
    return Knob(asked.name, asked.values, first_try if first_try in asked.values else None)


def _usual_knobs(situation: Situation[Settings], goal: Goal) -> Iterator[Knob]:
    if goal.name == "throughput" and situation.settings.parallel:
        streams = goal.case(None).concurrency
        # Fewer sequences than the recipe has could only win by taking away what the user asked for.
        if counts := [count for count in (streams // 2, streams) if count > situation.settings.parallel]:
            yield Knob.of("parallel", counts, streams)
    if goal.name != "prefill":
        yield from _draft_knobs(situation, goal)
    yield from engine_for(situation.recipe).tuning.knobs(
        situation,
        "decode" if goal.name == "rewrite" else goal.name,
        lambda point: not memory_objection(recipe_at(situation.recipe, point), situation.host, situation.models),
    )


def _draft_knobs(situation: Situation[Settings], goal: Goal) -> Iterator[Knob]:
    """The methods and the depth. Only a rewrite shows what n-gram drafts gain, so other goals leave them alone."""
    drafts, has_layer = drafts_of(situation.recipe), bool(situation.model and situation.model.shape.draft_layers)
    methods = [drafts.method, "mtp"] if drafts.method and has_layer else [drafts.method]
    choices = [Drafts(method, ngram=drafts.ngram) for method in methods]
    if goal.name == "rewrite" and engine_for(situation.recipe).tuning.combines_drafts:
        choices = [Drafts(method, ngram=ngram) for method in methods for ngram in (True, False)]
    elif goal.name == "rewrite":
        choices = [Drafts(ngram=True), *choices]
    values = ["+".join(choice.methods) for choice in choices if choice.methods]
    yield Knob.of("drafting", values, values[0] if goal.name == "rewrite" else None)
    if situation.settings.draft_tokens or has_layer:
        yield Knob.of("speculative_tokens", range(_DEEPEST_DRAFT + 1), 0 if goal.name == "throughput" else 2)
