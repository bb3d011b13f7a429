"""How near tune's search gets to the best point of made-up speed landscapes, for a given number of starts.

Each landscape has three to five knobs. A number has one peak, a choice has a random effect, two numbers shift each
other's peak, and in half of the landscapes the engine crashes past one value. Each measurement has 2% of noise.
No knob has a likely value and there is no guess, so this measures the search alone.
"""

import math
import random
from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean

from qwenstack.facts.knobs import Knob, Point
from qwenstack.facts.results import Spread, Trial
from qwenstack.measure.tuning.search import leader, propose

LANDSCAPES = 100
STARTS = (7, 12, 20)
Propose = Callable[[Sequence[Knob], Sequence[Trial]], Point | None]


def landscape(draw: random.Random) -> tuple[list[Knob], Callable[[Point], float]]:
    numbers = [Knob.of(f"number{n}", range(draw.randint(3, 7))) for n in range(draw.randint(2, 3))]
    choices = [Knob.of(f"choice{n}", "abcd"[: draw.randint(2, 4)]) for n in range(draw.randint(1, 2))]
    peaks = [(draw.random(), draw.uniform(0.1, 1.0)) for _ in numbers]
    effects = {(knob.name, value): draw.gauss(0, 0.08) for knob in choices for value in knob.values}
    coupling, cliff = draw.uniform(-0.5, 0.5), draw.choice([1.0, draw.uniform(0.5, 1.0)])

    def speed(point: Point) -> float:
        places = [int(point[knob.name]) / (len(knob.values) - 1) for knob in numbers]
        if places[0] > cliff:
            return 0.0
        places[0] += coupling * (places[1] - 0.5)
        loss = sum(weight * abs(place - peak) ** 1.5 for place, (peak, weight) in zip(places, peaks, strict=True))
        return 100 * math.exp(sum(effects[knob.name, point[knob.name]] for knob in choices) - loss)

    return [*numbers, *choices], speed


def shares_of_the_best(search: Propose, seed: int) -> list[float]:
    draw = random.Random(seed)
    space, speed = landscape(draw)
    names = [knob.name for knob in space]
    points = [dict(zip(names, values, strict=True)) for values in product(*(knob.values for knob in space))]
    point: Point | None = draw.choice([point for point in points if speed(point)])
    trials: list[Trial] = []
    while point and len(trials) < max(STARTS):
        measured = Spread.of([speed(point) * draw.gauss(1, 0.02)])
        trials.append(Trial(point=point, status="passed" if speed(point) else "crashed", speed=measured))
        point = search(space, trials)
    return [speed(leader(trials[:starts]).point) / max(map(speed, points)) for starts in STARTS]


def main(search: Propose = propose) -> None:
    results = [shares_of_the_best(search, seed) for seed in range(LANDSCAPES)]
    for starts, shares in zip(STARTS, zip(*results, strict=True), strict=True):
        near = sum(share >= 0.95 for share in shares)
        print(f"{starts:2} starts: {fmean(shares):.1%} of the best speed; within 5% of it in {near} of {LANDSCAPES}")


if __name__ == "__main__":
    main()
