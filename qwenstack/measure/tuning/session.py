"""The course of a search: the starting recipe, candidates while the budget lasts, then the repeat runs."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from qwenstack.errors import QwenstackError
from qwenstack.facts.knobs import Point, point_text
from qwenstack.facts.results import CheckResult, Spread, Trial, Tuning
from qwenstack.findings import errors_in
from qwenstack.measure.client import FATAL_CODES
from qwenstack.measure.tuning.search import leader, propose, score
from qwenstack.measure.tuning.verdict import gain_and_noise

_MOST_PRUNED = 200
# Once may be the user's doing. Twice on one candidate, it is probably what takes the machine down.
_MOST_KILLS = 2
_REPEAT_RUNS = 2


class Crash(QwenstackError):
    """A candidate did not start, or died. Any other error stops the search and counts against no candidate."""


class TrialServer(Protocol):
    def speed(self) -> Spread: ...

    def check(self, names: Sequence[str] | None) -> list[CheckResult]:
        """Those checks, up to the first failure; or all of them, to the end."""


class Lab(Protocol):
    def objection(self, point: Point) -> str:
        """Why this point must not be started; empty if it may."""

    def serve(self, point: Point) -> AbstractContextManager[TrialServer]: ...


@dataclass
class TuningSession:
    """Works on `tuning` in place, and calls `save` before and after each trial. Saving the verdict is the caller's."""

    tuning: Tuning
    start: Point
    lab: Lab
    save: Callable[[], None]
    report: Callable[[str], None]
    clock: Callable[[], float] = time.monotonic

    def run(self, budget: float, most_trials: int | None = None) -> None:
        trials = self.tuning.trials
        self._counted_until = self.clock()
        if not trials:
            trials.append(Trial(point=self.start))
        if trials[-1].status == "running":
            self._conduct(trials[-1])
        while self._may_go_on(budget, most_trials) and (point := propose(self.tuning.space, trials, self.tuning.guess)):
            trials.append(Trial(point=point))
            self._conduct(trials[-1])
        self._conclude()

    def _may_go_on(self, budget: float, most_trials: int | None) -> bool:
        trials = self.tuning.trials
        started = sum(trial.status != "pruned" for trial in trials)
        if trials[-1].repeat or len(trials) - started >= _MOST_PRUNED or (most_trials and started >= most_trials):
            return False
        return self.tuning.seconds + (1 + _REPEAT_RUNS) * self.tuning.seconds / started <= budget

    def _conclude(self) -> None:
        first, best = self.tuning.trials[0], leader(self.tuning.trials)
        if best is first:
            self.tuning.verdict = "No candidate was both faster and right. Keep the recipe."
            if len(self.tuning.trials) == 1:
                self.tuning.verdict = "The budget left no time for a candidate. Raise --budget."
            return
        repeat = self._repeat(best.point)
        if repeat.status != "passed" or not repeat.speed:
            self.tuning.verdict = f"The fastest candidate failed its repeat run ({repeat.reason}). Keep the recipe."
            return
        again = self._repeat(first.point)
        assert first.speed
        gain, noise = gain_and_noise(repeat.speed, first.speed, again.speed or first.speed)
        if gain > noise:
            self.tuning.winner = best.point
            self.tuning.verdict = f"{point_text(best.point)} is {gain:.1%} faster; the noise is {noise:.1%}."
        else:
            self.tuning.verdict = (
                f"Repeated, the fastest candidate gains {gain:+.1%}, which the noise of {noise:.1%} explains. "
                "Keep the recipe."
            )

    def _repeat(self, point: Point) -> Trial:
        trials = self.tuning.trials
        for trial in trials:
            if trial.repeat and trial.point == point:
                return trial
        trials.append(Trial(point=point, repeat=True))
        self._conduct(trials[-1])
        return trials[-1]

    def _conduct(self, trial: Trial) -> None:
        is_first = trial is self.tuning.trials[0]
        name = f"trial {len(self.tuning.trials)}"
        self.report(f"{name}: {point_text(trial.point)}{' (repeat)' if trial.repeat else ''}")
        if trial.point != self.start and (objection := self.lab.objection(trial.point)):
            trial.status, trial.reason = "pruned", objection
        elif trial.kills >= _MOST_KILLS and not is_first and not trial.repeat:
            trial.status, trial.reason = "crashed", "tune itself died twice during this trial."
        else:
            trial.kills += 1  # stands only if this process never gets to take it back
            self._save()
            try:
                self._measure(trial, is_first)
            except Crash as crash:
                if is_first:
                    raise
                trial.status, trial.reason = "crashed", " ".join(found.cause for found in errors_in(crash.findings))
            finally:
                trial.kills -= 1
                self._save()
        self._save()
        speed = f"{trial.speed.mean:.1f} t/s, " if trial.speed else ""
        self.report(f"{name}: {speed}{trial.status}{': ' if trial.reason else ''}{trial.reason}")

    def _measure(self, trial: Trial, is_first: bool) -> None:
        with self.lab.serve(trial.point) as candidate:
            trial.speed = candidate.speed()
            if is_first:
                self._set_standard(candidate.check(None))
                trial.status = "passed"
            elif trial.point == self.start:
                trial.status = "passed"
            elif trial.repeat or trial.speed.mean > score(leader(self.tuning.trials)):
                failed = [result for result in candidate.check(self.tuning.required_checks) if result.status != "pass"]
                trial.reason = f"{failed[0].name}: {failed[0].detail}" if failed else ""
                trial.status = "wrong" if failed else "passed"
            else:
                trial.status = "slower"
            self._save()  # before the stack is taken down, which takes a while

    def _set_standard(self, results: list[CheckResult]) -> None:
        # The checks after such a failure never ran, and no candidate would be held to them.
        if fatal := [result.finding for result in results if result.finding and result.finding.code in FATAL_CODES]:
            raise Crash.from_findings(fatal)
        self.tuning.required_checks = [result.name for result in results if result.status == "pass"]
        if failed := [result.name for result in results if result.status == "fail"]:
            self.report(f"warning: the starting recipe fails {', '.join(failed)}, so candidates are not held to that.")

    def _save(self) -> None:
        now = self.clock()
        self.tuning.seconds += now - self._counted_until
        self._counted_until = now
        self.save()
