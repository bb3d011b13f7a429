from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.redaction import printable, redact

if TYPE_CHECKING:
    from qwenstack.facts.results import CheckResult

_ROW = "{:<12}  {:<6}  {:<7}  {}"


def command(
    stack: StackArgument = None,
    url: measuring.Url = None,
    model: measuring.ModelOption = None,
    only: measuring.Only = None,
    skip: measuring.Skip = None,
    recall: measuring.Recall = None,
    quick: Annotated[bool, typer.Option("--quick", help="One round of each check, and a recall of 2k.")] = False,
    soak: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Instead, run agents' long sessions for a time such as 30m.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed asks other questions.")] = 0,
    timeout: measuring.Timeout = 120,
    as_json: AsJson = False,
) -> None:
    """Check that the model answers right: chat, tools, agents, extraction and long recall."""
    from qwenstack.measure.checks.check import check

    target, say = measuring.target(stack, url), output.progress
    with measuring.signals_interrupt(), measuring.shown_if_interrupted(lambda _: None, as_json):
        run = check(
            target,
            model=model,
            only=only,
            skip=skip,
            recall=recall,
            quick=quick,
            soak=None if soak is None else measuring.seconds(soak, "--soak"),
            seed=seed,
            timeout=timeout,
            report=say,
            on_result=None if as_json else _Rows(),
        )
    measuring.finish(run, None, as_json)


class _Rows:
    """The table of results, a row at a time."""

    def __init__(self) -> None:
        self._has_header = False

    def __call__(self, result: "CheckResult") -> None:
        if not self._has_header:
            output.data(_ROW.format("check", "result", "seconds", "detail"))
            self._has_header = True
        output.data(
            _ROW.format(result.name, result.status, f"{result.seconds:.1f}", printable(redact(result.detail), "?"))
        )
