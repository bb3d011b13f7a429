"""Replaces the speed estimate's constants with what `bench` measured on the same machine."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from qwenstack.engines.plan import ModelSource, Situation, situation_of
from qwenstack.engines.speed import fitted_constants, speed_of
from qwenstack.facts.results import Measurement
from qwenstack.facts.speed import Rate, Speed
from qwenstack.recipe.schema import Recipe

_RUN_TO_RUN = 0.05
"""The range around a measurement of the very same recipe."""
_TELLING_DEPTH = 4096
"""Cases that lie closer together than this say more about noise than about the cost of context."""


@dataclass(frozen=True)
class Benched:
    run: str
    recipe: Recipe
    measurements: Sequence[Measurement]


def calibrated(
    situation: Situation[Any],
    speed: Speed,
    runs: Iterable[Benched],
    models: ModelSource,
    ram_bandwidth: float | None = None,
) -> Speed:
    """The first run of the same recipe counts, or else the first of one that works this machine in the same way."""
    for benched in sorted(runs, key=lambda benched: not _is_same(benched.recipe, situation.recipe)):
        if benched.recipe.engine != situation.recipe.engine or not (times := _token_times(benched.measurements)):
            continue
        is_same = _is_same(benched.recipe, situation.recipe)
        then = situation if is_same else situation_of(benched.recipe, situation.host, models)
        expected = speed_of(then, ram_bandwidth)
        if expected and _kind(then, expected) == _kind(situation, speed):
            return _scaled(speed, expected, times, benched, is_same)
    return speed


def _is_same(one: Recipe, other: Recipe) -> bool:
    idle = {"name", "description", "picked_for", "port", "bind", "served_names"}
    return one.model_dump(exclude=idle) == other.model_dump(exclude=idle)


def _kind(situation: Situation[Any], speed: Speed) -> tuple[object, ...]:
    """A run teaches nothing about other cards, about drafting that it lacked, or about RAM that did not limit it."""
    return situation.gpus, speed.empty.limit == "ram-bandwidth", bool(situation.settings.draft_tokens)


def _token_times(measurements: Sequence[Measurement]) -> list[tuple[int, float]]:
    """The seconds of one token of a lone request, by the context that it had, shortest first."""
    by_context = defaultdict(list)
    for each in measurements:
        if each.case.concurrency == 1 and each.generation_speed and each.generation_speed.mean > 0:
            by_context[each.case.length - each.case.generate // 2].append(each.generation_speed.mean)
    return sorted((context, 1 / fmean(speeds)) for context, speeds in by_context.items())


def _scaled(speed: Speed, expected: Speed, times: list[tuple[int, float]], benched: Benched, is_same: bool) -> Speed:
    """One factor for a token's own time, and one for what the context adds to it."""
    (near, near_time), (far, far_time) = times[0], times[-1]
    own = growth = near_time / expected.seconds_at(near)
    expected_rise = expected.seconds_at(far) - expected.seconds_at(near)
    has_depth = far - near >= _TELLING_DEPTH and far_time > near_time and expected_rise > 0
    if has_depth and (empty_time := near_time - near * (far_time - near_time) / (far - near)) > 0:
        own, growth = empty_time / expected.seconds_at(0), (far_time - near_time) / expected_rise

    def rate(old: Rate) -> Rate:
        measured = 1 / (own * speed.seconds_at(0) + growth * (speed.seconds_at(old.context) - speed.seconds_at(0)))
        margin = 1 + (_RUN_TO_RUN if is_same and old.context <= far + _TELLING_DEPTH else fitted_constants().error)
        return replace(old, decode_tps=measured, low=measured / margin, high=measured * margin)

    subject = "this recipe" if is_same else benched.recipe.name
    note = f"The speed of generating follows bench run {benched.run}, which measured {subject} on this machine."
    return replace(speed, empty=rate(speed.empty), full=rate(speed.full), notes=(note,), run=benched.run)
