"""Stores a run when its measurement ends, also by Ctrl-C."""

from collections.abc import Iterator
from contextlib import contextmanager

from qwenstack.facts.results import CheckResult
from qwenstack.progress import Report
from qwenstack.state.runs import Run, keep_run


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after part of a run was measured and stored."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


@contextmanager
def kept(run: Run, report: Report) -> Iterator[None]:
    """Store the run, which the block fills in as it goes."""
    try:
        yield
    except KeyboardInterrupt:
        if not (run.checks or (run.speeds and run.speeds.measurements) or (run.session and run.session.turns)):
            raise
        if run.speeds:
            run.speeds.notes.append("The run was interrupted.")
        else:
            run.checks.append(CheckResult(name="the-rest", status="skip", detail="The run was interrupted."))
        raise Interrupted(keep_run(run, report)) from None
    keep_run(run, report)
