"""What check, bench, tune and report share on the command line."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qwenstack.cli import output
from qwenstack.errors import InputError

if TYPE_CHECKING:
    from qwenstack.measure.report.tables import Table
    from qwenstack.state.runs import Run

MAX_TOKENS = 2 * 1024 * 1024
SHORTEST_PROMPT = 64
MAX_STREAMS = 200

Url = Annotated[
    str | None,
    typer.Option("--url", help="Any OpenAI-compatible server, in place of a stack. The key is $QWENSTACK_API_KEY."),
]
Model = Annotated[str | None, typer.Option("--model", help="The model to ask for; by default the server's first.")]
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


def words(values: list[str] | None) -> list[str]:
    """An option's values, whether it was repeated or given a comma list."""
    return [word.strip().lower() for value in values or [] for word in value.split(",") if word.strip()]


def count(text: str, option: str, least: int = 1, most: int = MAX_TOKENS) -> int:
    from qwenstack.recipe.values import parse_count

    try:
        number = int(parse_count(text))
    except ValueError:
        number = least - 1
    if not least <= number <= most:
        fix = f"Give a whole number from {least} to {most:,}; 8k is 8192."
        raise InputError(f"{option} cannot be {text[:40]!r}.", fix)
    return number


def counts(values: list[str], option: str, least: int = 1, most: int = MAX_TOKENS) -> list[int]:
    numbers = words(values) or [""]
    if any(re.fullmatch(r"0\d\d", number) for number in numbers):
        raise InputError(f"In {option} a comma parts two values.", "Write 131072 or 128k, not 131,072.")
    return [count(number, option, least, most) for number in numbers]


def recall_length(text: str | None) -> int | Literal["full"] | None:
    if text is None:
        return None
    return "full" if text.strip().lower() == "full" else count(text, "--recall")


def seconds(text: str, option: str) -> float:
    compact = re.sub(r"\s|(?<=m)in", "", text.lower())
    if not re.fullmatch(r"(\d{1,6}(\.\d+)?[hms]){1,3}", compact):
        raise InputError(f"{option} cannot be {text[:40]!r}.", "Give a time with its unit: 90s, 30m, 1h30m.")
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(float(number) * units[unit] for number, unit in re.findall(r"([\d.]+)(\w)", compact))


def print_table(table: "Table") -> None:
    output.table(table.header, table.rows)
    for note in table.notes:
        output.data(note)


def finish(run: "Run", table: "Table", as_json: bool) -> None:
    from qwenstack.cli.run_outputs import FinishedRun

    if as_json:
        output.json(FinishedRun(ok=not run.failures, **run.to_json()))
    else:
        print_table(table)
        output.findings(run.failures)
    raise typer.Exit(1 if run.failures else 0)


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
