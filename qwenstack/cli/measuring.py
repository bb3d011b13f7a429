"""What check, bench, tune and report share on the command line."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import output
from qwenstack.errors import InputError

if TYPE_CHECKING:
    from qwenstack.measure.report.tables import Table
    from qwenstack.state.runs import Run

Url = Annotated[
    str | None,
    typer.Option("--url", help="Any OpenAI-compatible server, in place of a stack. The key is $QWENSTACK_API_KEY."),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", help="The model to ask for; by default the server's first.")
]
Timeout = Annotated[
    int,
    typer.Option("--timeout", min=1, max=86_400, help="Seconds that the server may be silent; long prompts get more."),
]
Only = Annotated[list[str] | None, typer.Option("--only", metavar="CHECKS", help="Run just these checks.")]
Skip = Annotated[list[str] | None, typer.Option("--skip", metavar="CHECKS", help="Leave these checks out.")]
Recall = Annotated[
    str | None,
    typer.Option("--recall", metavar="TOKENS|full", help="The length of the recall check; by default up to 16k."),
]


def target(stack: str | None, url: str | None) -> str | None:
    from qwenstack.measure.address import root_url

    if stack and url is not None:
        raise InputError("Both a stack and --url are given.", "Leave one of the two out.")
    if stack and "://" in stack:
        raise InputError("That is a URL, where a stack's name belongs.", "Put --url before it.")
    return stack if url is None else root_url(url)


def seconds(text: str, option: str) -> float:
    from qwenstack.recipe.values import parse_duration

    with suppress(ValueError):
        if not text.strip().isdecimal():
            return float(parse_duration(text) or 0)
    raise InputError(f"{option} cannot be {text[:40]!r}.", "Give a time with its unit: 90s, 30m, 1h30m.")


def print_table(table: "Table") -> None:
    output.table(table.header, table.rows)
    for note in table.notes:
        output.data(note)


def finish(run: "Run", table: "Table | None", as_json: bool, *, is_whole: bool = True) -> None:
    from qwenstack.cli.run_outputs import FinishedRun

    if as_json:
        output.json(FinishedRun(ok=is_whole and not run.failures, **run.to_json()))
    else:
        if table:
            print_table(table)
        output.findings(run.failures)
    if not is_whole:
        raise typer.Exit(130)
    raise typer.Exit(1 if run.failures else 0)


@contextmanager
def shown_if_interrupted(table: "Callable[[Run], Table | None]", as_json: bool) -> Iterator[None]:
    from qwenstack.measure.keeping import Interrupted

    try:
        yield
    except Interrupted as interrupted:
        finish(interrupted.run, table(interrupted.run), as_json, is_whole=False)


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """`kill` and a closed terminal act like Ctrl-C, so that a paused stack is brought back. `nohup` is respected."""
    caught = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
