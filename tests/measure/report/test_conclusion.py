"""A report opens with what it comes to, and noise is no difference."""

import pytest

from qwenstack.facts.results import Case, CheckResult, Measurement, Speeds, Spread
from qwenstack.measure.report.conclusion import conclusion
from qwenstack.measure.report.page import to_html
from qwenstack.measure.report.tables import speed_table
from qwenstack.state.runs import Run, Subject


def bench(name, *generation, prompts=(1000, 1001)):
    measurements = [
        Measurement(
            case=Case(prompt=512, generate=64, depth=depth),
            generation_speed=Spread.of(samples),
            prompt_speed=Spread.of(prompts),
        )
        for depth, samples in enumerate(generation)
    ]
    return Run(kind="bench", subject=Subject(name=name), speeds=Speeds(measurements=measurements))


@pytest.mark.parametrize(
    ("before", "after"),
    [([50, 50, 50], [50.9, 50.9, 50.9]), ([40, 50, 60], [45, 57, 66]), ([50], [54])],
    ids=["two starts", "scattered repeats", "no repeats"],
)
def test_a_difference_within_the_noise_is_no_difference(before, after):
    runs = [bench("old", before), bench("new", after)]
    (said,) = conclusion(runs)
    assert said.startswith("There is no difference in speed between new")
    assert "(same)" in speed_table(runs).rows[1][3]


def test_a_real_difference_is_given_for_each_figure():
    runs = [bench("old", [50, 51], [40, 41]), bench("new", [60, 61], [40, 41])]
    assert conclusion(runs)[0].endswith("is 20% faster in 1 of 2 cases for generation, no different for prompts.")
    assert "(+20%)" in speed_table(runs).rows[1][3]


def test_gains_and_losses_are_not_averaged_away():
    runs = [bench("old", [50, 50], [40, 40]), bench("new", [60, 60], [30, 30])]
    assert "from 25% slower to 20% faster for generation" in conclusion(runs)[0]


def test_the_page_opens_with_the_failed_checks_as_text():
    checks = [CheckResult(name="chat", status="pass", detail=""), CheckResult(name="recall", status="fail", detail="")]
    page = to_html([Run(kind="check", subject=Subject(name="<b>"), checks=checks)])
    assert page.index("fails 1 of 2 checks: recall.") < page.index("<table>")
    assert "<p>&lt;b&gt;" in page
