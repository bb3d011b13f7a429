"""The search against a lab whose speeds are a formula."""

from contextlib import contextmanager
from itertools import product

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.facts.knobs import Knob
from qwenstack.facts.results import CheckResult, Spread, Tuning
from qwenstack.findings import Finding
from qwenstack.measure.tuning.session import Crash, TuningSession
from qwenstack.measure.tuning.verdict import gain_and_noise

SPACE = [Knob("a", ("0", "1", "2")), Knob("b", ("0", "1", "2")), Knob("c", ("0", "1", "2"))]
START = {"a": "0", "b": "0", "c": "0"}
ONE_KNOB = [Knob("a", ("0", "1", "2", "3"))]


def hill(point):
    return 100 - 20 * abs(int(point["a"]) - 2) - 12 * abs(int(point["b"]) - 1) - 3 * abs(int(point["c"]) - 2)


def slope(point):
    return 10 + 10 * int(point["a"])


class FormulaLab:
    def __init__(self, formula, wrong=(), crashing=(), too_big=(), interrupt_at=None):
        self.formula, self.wrong, self.crashing, self.too_big = formula, wrong, crashing, too_big
        self.interrupt_at, self.started, self.seconds = interrupt_at, [], 0

    def objection(self, point):
        return "too big" if point["a"] in self.too_big else ""

    @contextmanager
    def serve(self, point):
        self.started.append(point)
        self.seconds += 10
        if len(self.started) == self.interrupt_at:
            raise KeyboardInterrupt
        if point["a"] in self.crashing:
            raise Crash("out of memory")
        yield self

    def speed(self):
        return Spread.of([self.formula(self.started[-1])] * 3)

    def check(self, names):
        statuses = {
            "chat": "pass",
            "tool-call": "fail",
            "recall": "fail" if self.started[-1]["a"] in self.wrong else "pass",
        }
        return [CheckResult(name=name, status=statuses[name], detail="lost a marker") for name in names or statuses]


def search(lab, space=SPACE, *, tuning=None, saved=None, budget=1e9, trials=None):
    tuning = tuning or Tuning(key="k", goal="decode", space=space)
    save = (lambda: None) if saved is None else (lambda: saved.append(tuning.model_dump_json()))
    start = {knob.name: "0" for knob in tuning.space}
    TuningSession(tuning, start, lab, save, lambda _: None, clock=lambda: lab.seconds).run(budget, trials)
    return tuning


def outcomes(tuning):
    return {trial.point["a"]: trial.status for trial in tuning.trials if not trial.repeat}


def test_without_hunches_a_third_of_the_grid_gets_within_five_percent_of_its_best():
    best = max(hill(dict(zip("abc", values, strict=True))) for values in product("012", repeat=3))
    assert hill(search(FormulaLab(hill), trials=9).winner) >= 0.95 * best


def test_hunches_go_first_and_build_on_the_leader():
    space = [Knob("a", ("0", "1", "2"), "2"), Knob("b", ("0", "1", "2"), "1"), Knob("c", ("0", "1", "2"))]
    lab = FormulaLab(hill)
    search(lab, space, trials=3)
    assert ["".join(point.values()) for point in lab.started] == ["000", "200", "210", "210", "000"]


def test_the_guess_goes_before_the_hunches():
    space, lab = [Knob("a", ("0", "1", "2")), Knob("b", ("0", "1", "2"), "1"), SPACE[2]], FormulaLab(hill)
    search(lab, tuning=Tuning(key="k", goal="decode", space=space, guess={"a": "2", "b": "0", "c": "2"}), trials=3)
    assert ["".join(point.values()) for point in lab.started[:3]] == ["000", "202", "212"]


def test_each_knob_gets_a_trial_before_any_gets_a_second_and_a_range_is_halved():
    space = [Knob.of("a", range(9)), Knob("cache", ("0", "q8_0", "f16"))]
    lab = FormulaLab(slope)
    search(lab, space, trials=5)
    started = [tuple(point.values()) for point in lab.started[:5]]
    assert started == [("0", "0"), ("5", "0"), ("5", "q8_0"), ("2", "0"), ("5", "f16")]


def test_a_faster_candidate_that_is_wrong_never_wins():
    tuning = search(FormulaLab(slope, wrong={"3"}), ONE_KNOB)
    assert (outcomes(tuning)["3"], tuning.winner) == ("wrong", {"a": "2"})
    assert tuning.required_checks == ["chat", "recall"]
    assert "recall: lost a marker" in [trial.reason for trial in tuning.trials]


def test_a_crash_is_recorded_and_what_cannot_fit_is_never_started():
    lab = FormulaLab(slope, crashing={"2"}, too_big={"3"})
    tuning = search(lab, ONE_KNOB)
    assert outcomes(tuning) == {"0": "passed", "1": "passed", "2": "crashed", "3": "pruned"}
    assert {"a": "3"} not in lab.started
    assert tuning.winner == {"a": "1"}


def test_a_starting_recipe_that_crashes_or_hangs_in_its_checks_ends_the_search():
    with pytest.raises(QwenstackError, match="out of memory"):
        search(FormulaLab(slope, crashing={"0"}), ONE_KNOB)
    lab, hang = FormulaLab(slope), Finding("error", "no answer", code="server-timeout")
    lab.check = lambda _: [CheckResult(name="chat", status="fail", detail="", finding=hang)]
    with pytest.raises(QwenstackError, match="no answer"):
        search(lab, ONE_KNOB)


def test_a_lucky_first_run_does_not_win():
    lab = FormulaLab(lambda point: 150 if point["a"] == "1" and lab.started.count(point) == 1 else 100)
    tuning = search(lab, ONE_KNOB)
    assert tuning.winner is None
    assert "noise" in tuning.verdict


def test_a_candidate_that_fails_only_its_repeat_does_not_win():
    def flaky(point):
        lab.wrong = {"3"} if lab.started.count(point) > 1 else ()
        return slope(point)

    lab = FormulaLab(flaky)
    assert search(lab, ONE_KNOB).winner is None


def test_noise_is_the_larger_of_the_spread_and_the_drift():
    steady, wild = Spread.of([100] * 3), Spread.of([90, 110, 130])
    assert gain_and_noise(Spread.of([110] * 3), steady, steady) == pytest.approx((0.1, 0.02))
    assert gain_and_noise(wild, steady, steady) == pytest.approx((0.1, 0.231), abs=0.001)
    assert gain_and_noise(Spread.of([110] * 3), Spread.of([80] * 3), steady) == pytest.approx((0.1, 0.2))


def test_the_budget_includes_the_repeat_runs():
    tuning = search(FormulaLab(hill), budget=75)
    assert (tuning.seconds, [trial.repeat for trial in tuning.trials]) == (70, [False] * 5 + [True] * 2)


def test_a_budget_too_short_for_any_candidate_says_so():
    assert "Raise --budget" in search(FormulaLab(hill), budget=20).verdict


def test_killed_at_any_moment_it_resumes_to_the_same_end_and_redoes_no_finished_trial():
    saved = []
    whole = search(FormulaLab(hill, crashing={"1"}), saved=saved, trials=5)
    for snapshot in dict.fromkeys(saved):
        stored, lab = Tuning.model_validate_json(snapshot), FormulaLab(hill, crashing={"1"})
        finished = sum(trial.status != "running" for trial in stored.trials)
        resumed = search(lab, tuning=stored, trials=5)
        assert [(t.point, t.status) for t in resumed.trials] == [(t.point, t.status) for t in whole.trials]
        assert (resumed.winner, len(lab.started)) == (whole.winner, len(whole.trials) - finished)


def test_ctrl_c_is_not_held_against_a_candidate_but_two_deaths_are():
    tuning, saved = Tuning(key="k", goal="decode", space=[Knob("a", ("0", "1"))]), []
    for attempt in (2, 1, 1):
        with pytest.raises(KeyboardInterrupt):
            search(FormulaLab(slope, interrupt_at=attempt), tuning=tuning)
    assert (tuning.trials[1].status, tuning.trials[1].kills) == ("running", 0)
    for _ in range(2):
        saved.clear()
        search(FormulaLab(slope), tuning=tuning, saved=saved)
        tuning = Tuning.model_validate_json(saved[0])  # as a kill during the trial leaves it
    lab = FormulaLab(slope)
    assert (outcomes(search(lab, tuning=tuning))["1"], lab.started) == ("crashed", [])
