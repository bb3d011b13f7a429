"""Which point to try next. A pure function of the trials so far, so a resumed search goes on where it stopped."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from qwenstack.facts.knobs import Knob, Point
from qwenstack.facts.results import Trial

_DRAWS = 32


def score(trial: Trial) -> float:
    return trial.speed.mean if trial.speed and trial.status in {"passed", "slower"} else 0.0


def leader(trials: Sequence[Trial]) -> Trial:
    """The fastest that passed the checks. The first trial is the starting recipe, which always has."""
    return max((trial for trial in trials if trial.status == "passed" and not trial.repeat), key=score)


def propose(space: Sequence[Knob], trials: Sequence[Trial], guess: Point | None = None) -> Point | None:
    """An untried point, or None when there is none.

    A trial takes minutes and Optuna knows nothing at first, so the guess and each knob's hunch go before it.
    """
    tried = [trial.point for trial in trials]
    if len(tried) >= math.prod(len(knob.values) for knob in space):
        return None
    if guess and guess not in tried:
        return guess
    best = leader(trials).point
    for knob in space:
        if knob.hunch and all(point[knob.name] != knob.hunch for point in tried):
            return best | {knob.name: knob.hunch}
    drawn = [point for point in _draw(space, trials) if point not in tried]
    if drawn:
        # Of Optuna's draws, the nearest to the leader: its result then shows which change did it. Among those, an
        # untried cache type or the like, since no other trial says anything about it, as it does about a number.
        unknown = {(knob.name, value) for knob in space if not knob.is_ordered for value in knob.values}
        unknown -= {item for point in tried for item in point.items()}
        return min(drawn, key=lambda point: (len(point.items() - best.items()), unknown.isdisjoint(point.items())))
    return next((point for point in _outwards(space, best) if point not in tried), None)


def _draw(space: Sequence[Knob], trials: Sequence[Trial]) -> Iterator[Point]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=len(trials), n_startup_trials=1, n_ei_candidates=4)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {knob.name: _distribution(knob) for knob in space}
    for trial in trials:
        params = {knob.name: knob.values.index(trial.point[knob.name]) for knob in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=score(trial)))
    for _ in range(_DRAWS):
        asked = study.ask(distributions)
        study.tell(asked, state=optuna.trial.TrialState.FAIL)  # which the sampler ignores
        yield {knob.name: knob.values[asked.params[knob.name]] for knob in space}


def _distribution(knob: Knob) -> BaseDistribution:
    count = len(knob.values)
    return IntDistribution(0, count - 1) if knob.is_ordered else CategoricalDistribution(list(range(count)))


def _outwards(space: Sequence[Knob], centre: Point) -> Iterator[Point]:
    """Every point, those with the fewest changes first."""
    for count in range(1, len(space) + 1):
        for knobs in combinations(space, count):
            for values in product(*(knob.values for knob in knobs)):
                yield centre | {knob.name: value for knob, value in zip(knobs, values, strict=True)}
