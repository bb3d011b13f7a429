"""Which point to try next. A pure function of the trials so far, so a resumed search goes on where it stopped."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product, takewhile

from qwenstack.facts.knobs import Knob, Point
from qwenstack.facts.results import Trial


def score(trial: Trial) -> float:
    return trial.speed.mean if trial.speed and trial.status in {"passed", "slower"} else 0.0


def leader(trials: Sequence[Trial]) -> Trial:
    """The fastest that passed the checks. The first trial is the starting recipe, which always has."""
    return max((trial for trial in trials if trial.status == "passed" and not trial.repeat), key=score)


def propose(space: Sequence[Knob], trials: Sequence[Trial], guess: Point | None = None) -> Point | None:
    """Choose an untried point, or None when there is none.

    A trial takes minutes, so what is likely to win goes first. Each later trial changes one knob of the leader, so
    that its result shows what that change did.
    """
    tried = [trial.point for trial in trials]
    if guess and guess not in tried:
        return guess
    best = leader(trials).point
    seen = {knob.name: {point[knob.name] for point in tried} for knob in space}
    for knob in space:
        if knob.first_try and knob.first_try not in seen[knob.name]:
            return best | {knob.name: knob.first_try}
    for knob in sorted(space, key=lambda knob: len(seen[knob.name])):
        if value := _next_value(knob, best[knob.name], seen[knob.name]):
            return best | {knob.name: value}
    return next((point for point in _outwards(space, best) if point not in tried), None)


def _next_value(knob: Knob, best: str, seen: set[str]) -> str | None:
    """Choose a value that no trial has had. For numbers, it halves the wider untried stretch beside the best one."""
    if not knob.is_ordered:
        return next((value for value in knob.values if value not in seen), None)
    position = knob.values.index(best)
    sides = knob.values[position + 1 :], knob.values[:position][::-1]
    stretch = max((list(takewhile(lambda value: value not in seen, side)) for side in sides), key=len)
    return stretch[len(stretch) // 2] if stretch else None


def _outwards(space: Sequence[Knob], centre: Point) -> Iterator[Point]:
    """Every point, those with the fewest changes first."""
    for count in range(1, len(space) + 1):
        for knobs in combinations(space, count):
            for values in product(*(knob.values for knob in knobs)):
                yield centre | {knob.name: value for knob, value in zip(knobs, values, strict=True)}
