"""`check`: does this server answer right?"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qwenstack.errors import InputError
from qwenstack.facts.results import CheckResult
from qwenstack.facts.sessions import Session
from qwenstack.loading import encoders_of
from qwenstack.measure.amounts import recall_length, words
from qwenstack.measure.checks.suite import CheckOptions, run_checks, select
from qwenstack.measure.client import DEFAULT_TIMEOUT, Client
from qwenstack.measure.keeping import kept
from qwenstack.measure.sessions.soak import prepare_soak, run_soak
from qwenstack.measure.sessions.verdicts import verdicts
from qwenstack.measure.target import Target, measure_into, open_target
from qwenstack.progress import Report, silent
from qwenstack.state.runs import Run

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
        if place.recipe and not only:
            options = replace(options, encoder_tasks=[each.served_task for each in encoders_of(place.recipe).values()])
        run = Run(kind="check", subject=place.subject)
        with kept(run, report):
            measure_into(
                run, endpoint, timeout, lambda client: run_checks(client, options, report, on_result, run.checks)
            )
    return run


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
        run = Run(kind="check", subject=place.subject)

        async def soak(client: Client) -> None:
            seen = await prepare_soak(client, place)
            try:
                await run_soak(seen, client, place, seconds, seed, report)
            finally:
                if seen.turns or seen.failure:
                    run.session, run.checks = Session(turns=seen.turns), verdicts(seen, client, place.recipe)
                if on_result:
                    for result in run.checks:
                        on_result(result)

        with kept(run, report):
            measure_into(run, endpoint, timeout, soak)
    return run
