"""Whether a gain is more than noise."""

import math

from qwenstack.facts.results import Spread

# Two starts of one server differ by about this much even when their own repeats agree.
_SMALLEST_NOISE = 0.02


def gain_and_noise(repeat: Spread, start: Spread, start_again: Spread) -> tuple[float, float]:
    """Both as shares of the starting recipe's better run.

    The candidate's first run is left out: it was picked for being the highest, so it is likely to be lucky.
    """
    base = max(start, start_again, key=lambda run: run.mean)
    within_runs = 2 * math.hypot(_standard_error(repeat), _standard_error(base))
    between_runs = abs(start.mean - start_again.mean)
    return repeat.mean / base.mean - 1, max(_SMALLEST_NOISE, within_runs / base.mean, between_runs / base.mean)


def _standard_error(run: Spread) -> float:
    return run.deviation / math.sqrt(len(run.samples))
