"""What some runs come to, in a few sentences that open a report."""

import math
from collections.abc import Iterator
from statistics import geometric_mean

from qwenstack.facts.results import Measurement, Spread
from qwenstack.state.runs import Run

_LEAST_NOISE = 0.02
"""Two starts of one server differ by about this much even when their own repeats agree."""
_NOISE_WITHOUT_REPEATS = 0.1
_STANDARD_ERRORS = 3
"""Two would do for many repeats, but a run has only a few."""
_MOST_RUNS = 6
_FIGURES = {"generation_speed": "generation", "prompt_speed": "prompts", "throughput": "several requests at once"}


def change(now: Spread, before: Spread) -> float:
    """As a share of `before`. It is 0 where the noise explains the difference."""
    errors = (spread.deviation / math.sqrt(len(spread.samples) or 1) for spread in (now, before))
    has_repeats = len(now.samples) > 1 and len(before.samples) > 1
    least = before.mean * (_LEAST_NOISE if has_repeats else _NOISE_WITHOUT_REPEATS)
    is_noise = abs(now.mean - before.mean) <= max(least, _STANDARD_ERRORS * math.hypot(*errors))
    return 0 if is_noise or min(now.mean, before.mean) <= 0 else now.mean / before.mean - 1


def conclusion(runs: list[Run]) -> list[str]:
    """One sentence for each of the newest runs, newest first. A speed is held against the first run of its cases."""
    sentences = []
    for number, run in reversed(list(enumerate(runs))[-_MOST_RUNS:]):
        first = next((earlier for earlier in runs[:number] if _cases(earlier).keys() & _cases(run).keys()), None)
        is_compared_with = any(_cases(later).keys() & _cases(run).keys() for later in runs[number + 1 :])
        if run.tuning:
            sentences.append(f"Tuning {_name(run)}: {run.tuning.verdict or 'it is unfinished.'}")
        if run.checks:
            sentences.append(_checked(run))
        if run.speeds and run.speeds.failure:
            sentences.append(f"{_name(run)} stopped early: {run.speeds.failure.cause}")
        if first:
            sentences.append(_compared(run, first))
        elif _cases(run) and not is_compared_with:
            sentences.append(_alone(run))
    return sentences


def _name(run: Run) -> str:
    return f"{run.subject.name} {run.id}"


def _cases(run: Run) -> dict[str, Measurement]:
    return {each.case.label: each for each in run.speeds.measurements} if run.speeds else {}


def _checked(run: Run) -> str:
    if failed := [check.name for check in run.checks if check.status == "fail"]:
        return f"{_name(run)} fails {len(failed)} of {len(run.checks)} checks: {', '.join(failed)}."
    return f"{_name(run)} passes {sum(check.status == 'pass' for check in run.checks)} checks and fails none."


def _alone(run: Run) -> str:
    label, first = next(iter(_cases(run).items()))
    speeds = {"generates": first.generation_speed, "reads prompts at": first.prompt_speed}
    said = " and ".join(f"{what} {speed.mean:.1f}" for what, speed in speeds.items() if speed)
    return f"{_name(run)} {said} tokens a second ({label})." if said else f"{_name(run)} measured no speed."


def _compared(run: Run, first: Run) -> str:
    changes = {title: list(_changes(run, first, figure)) for figure, title in _FIGURES.items()}
    if not any(any(found) for found in changes.values()):
        return f"There is no difference in speed between {_name(run)} and {_name(first)}, beyond the noise."
    said = (f"{_verdict(found)} for {title}" for title, found in changes.items() if found)
    return f"Against {_name(first)}, {_name(run)} is {', '.join(said)}."


def _changes(run: Run, first: Run, figure: str) -> Iterator[float]:
    earlier = _cases(first)
    for label, each in _cases(run).items():
        if label in earlier and (figure != "throughput" or each.case.concurrency > 1):
            now, before = getattr(each, figure), getattr(earlier[label], figure)
            if now and before:
                yield change(now, before)


def _verdict(changes: list[float]) -> str:
    if not (real := [each for each in changes if each]):
        return "no different"
    if min(real) < 0 < max(real):
        return f"from {-min(real):.0%} slower to {max(real):.0%} faster"
    mean = geometric_mean(1 + each for each in real) - 1
    cases = f" in {len(real)} of {len(changes)} cases" if len(real) < len(changes) else ""
    return f"{abs(mean):.0%} {'faster' if mean > 0 else 'slower'}{cases}"
