"""The point of a search that `fit` predicts to generate fastest. It is the first candidate."""

from collections.abc import Sequence

from qwenstack.engines.plan import ModelSource, situation_of
from qwenstack.engines.speed import speed_of
from qwenstack.facts.host import Host
from qwenstack.facts.knobs import Knob, Point
from qwenstack.facts.speed import Speed
from qwenstack.measure.tuning.knobs import recipe_at, value_in
from qwenstack.measure.tuning.pruning import memory_objection, new_risk
from qwenstack.recipe.schema import Recipe

_LEAST_GAIN = 1.03
"""A smaller difference says more about the prediction's error than about the machine."""
_ROUNDS = 2
"""A second round finds what a later knob made room for."""


def best_guess(recipe: Recipe, space: Sequence[Knob], host: Host, models: ModelSource) -> Point | None:
    """Found one knob at a time. None if nothing is predicted to beat the recipe."""

    def predicted(point: Point) -> float:
        speed = speed_of(situation_of(recipe_at(recipe, point), host, models))
        return speed.decode_tps if isinstance(speed, Speed) else 0.0

    def is_allowed(point: Point) -> bool:
        candidate = recipe_at(recipe, point)
        return not new_risk(recipe, candidate) and not memory_objection(candidate, host, models)

    start = best = {knob.name: value_in(recipe, knob.name) for knob in space}
    if not (fastest := predicted(start)):
        return None
    for _ in range(_ROUNDS):
        before = best
        for knob in space:
            for value in knob.values:
                point = best | {knob.name: value}
                if point != best and (speed := predicted(point)) > fastest * _LEAST_GAIN and is_allowed(point):
                    best, fastest = point, speed
        if best == before:
            break
    return None if best == start else best
