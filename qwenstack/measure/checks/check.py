"""`check`: does this server answer right?"""

from collections.abc import Callable, Sequence

from qwenstack.facts.results import CheckResult
from qwenstack.measure.amounts import recall_length, words
from qwenstack.measure.checks.suite import CheckOptions, run_checks, select
from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.target import Target, measured, open_target
from qwenstack.progress import Report, silent
from qwenstack.state.runs import Run, keep_run


def check(
    target: Target = None,
    *,
    model: str | None = None,
    only: Sequence[str] | None = None,
    skip: Sequence[str] | None = None,
    recall: int | str | None = None,
    quick: bool = False,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    report: Report = silent,
    on_result: Callable[[CheckResult], None] | None = None,
) -> Run:
    """The stored run. A wrong answer is one of its `failures`; only a server that cannot be asked at all raises."""
    options = CheckOptions(select(words(only), words(skip)), recall_length(recall), quick, seed)
    with open_target(target, model) as (endpoint, place):
        results, subject = measured(
            endpoint, place, timeout, lambda client: run_checks(client, options, report, on_result)
        )
    return keep_run(Run(kind="check", subject=subject, checks=results), report)
