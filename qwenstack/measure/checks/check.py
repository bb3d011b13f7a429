"""`check`: does this server answer right?"""

from collections.abc import Callable, Sequence

from qwenstack.errors import InputError
from qwenstack.facts.results import CheckResult
from qwenstack.facts.sessions import Session
from qwenstack.measure.amounts import recall_length, words
from qwenstack.measure.checks.suite import CheckOptions, run_checks, select
from qwenstack.measure.client import DEFAULT_TIMEOUT, Client
from qwenstack.measure.sessions.soak import run_soak
from qwenstack.measure.sessions.verdicts import verdicts
from qwenstack.measure.target import Target, measured, open_target
from qwenstack.progress import Report, silent
from qwenstack.state.runs import Run, keep_run

_LONGEST_SOAK_DAYS = 7


def check(
    target: Target = None,
    *,
    model: str | None = None,
    only: Sequence[str] | None = None,
    skip: Sequence[str] | None = None,
    recall: int | str | None = None,
    quick: bool = False,
    soak: float | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    report: Report = silent,
    on_result: Callable[[CheckResult], None] | None = None,
) -> Run:
    """The stored run. A wrong answer is one of its `failures`; only a server that cannot be asked at all raises.

    `soak` is the seconds for which to run agents' sessions, in place of the usual checks.
    """
    if soak is not None:
        if only or skip or quick or recall is not None:
            cause = "--soak runs in place of the usual checks, so --only, --skip, --recall and --quick do not apply."
            raise InputError(cause, "Run `check` once with those and once with --soak.")
        return _soak(target, model, soak, seed, timeout, report, on_result)
    options = CheckOptions(select(words(only), words(skip)), recall_length(recall), quick, seed)
    with open_target(target, model) as (endpoint, place):
        results, subject = measured(
            endpoint, place, timeout, lambda client: run_checks(client, options, report, on_result)
        )
    return keep_run(Run(kind="check", subject=subject, checks=results), report)


def _soak(
    target: Target,
    model: str | None,
    seconds: float,
    seed: int,
    timeout: float,
    report: Report,
    on_result: Callable[[CheckResult], None] | None,
) -> Run:
    if not 0 < seconds <= _LONGEST_SOAK_DAYS * 86_400:
        raise InputError(f"A soak lasts between a moment and {_LONGEST_SOAK_DAYS} days.", "Give a time such as 30m.")
    with open_target(target, model) as (endpoint, place):

        async def soaked(client: Client) -> tuple[Session, list[CheckResult]]:
            seen = await run_soak(client, place, seconds, seed, report)
            return Session(turns=seen.turns), verdicts(seen, client, place.recipe)

        (session, results), subject = measured(endpoint, place, timeout, soaked)
    if on_result:
        for result in results:
            on_result(result)
    return keep_run(Run(kind="check", subject=subject, checks=results, session=session), report)
