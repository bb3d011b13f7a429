"""The knobs that are searched when the user names none, in the order in which their hunches are tried."""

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
from qwenstack.recipe.schema import Recipe


def search_space(recipe: Recipe, goal: Goal, asked: Sequence[Knob], host: Host, models: ModelSource) -> list[Knob]:
    """The knobs asked for, or the usual ones. Each holds the recipe's own value too."""
    usual = {knob.name: knob for knob in _usual_knobs(situation_of(recipe, host, models), goal)}
    knobs = [_with_hunch(knob, usual.get(knob.name)) for knob in asked] or list(usual.values())
    knobs = [wider for knob in knobs if len((wider := knob.including(value_in(recipe, knob.name))).values) > 1]
    if not knobs:
        raise InputError("There is nothing to search.", "Give --space a value that the recipe does not have yet.")
    order = {name: position for position, name in enumerate(usual)}
    return sorted(knobs, key=lambda knob: order.get(knob.name, len(order)))


def _with_hunch(asked: Knob, usual: Knob | None) -> Knob:
    """The usual hunch, or the nearest number to it that the user allows."""
    hunch = usual.hunch if usual else None
    if hunch and hunch.isdecimal() and asked.is_ordered:
        target = int(hunch)
        hunch = min(asked.values, key=lambda value: abs(int(value) - target))
    return Knob(asked.name, asked.values, hunch if hunch in asked.values else None)


def _usual_knobs(situation: Situation[Settings], goal: Goal) -> Iterator[Knob]:
    if goal.name == "throughput" and situation.settings.parallel:
        streams = goal.case(None).concurrency
        # Fewer sequences than the recipe has could only win by taking away what the user asked for.
        if counts := [count for count in (streams // 2, streams) if count > situation.settings.parallel]:
            yield Knob.of("parallel", counts, streams)
    if goal.name != "prefill" and (
        situation.settings.draft_tokens or (situation.model and situation.model.shape.draft_layers)
    ):
        yield Knob.of("speculative_tokens", range(5), 2 if goal.name == "decode" else 0)
    yield from engine_for(situation.recipe).tuning.knobs(
        situation,
        goal.name,
        lambda point: not memory_objection(recipe_at(situation.recipe, point), situation.host, situation.models),
    )
