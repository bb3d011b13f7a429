"""Printing. Data goes to stdout, progress and problems to stderr, and secrets to neither."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

import typer

from qwenstack.findings import Finding
from qwenstack.redaction import redact
from qwenstack.tables import aligned

if TYPE_CHECKING:
    from pydantic import BaseModel

_HOLDS_A_COMMAND = re.compile(r"(^|: )\s*(qwenstack|docker|sudo|export|--\w+) ")
_TABLE_ROW = re.compile(r"\w  +\w")
_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def data(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)


def json_text(model: "BaseModel") -> str:
    from json import dumps

    return dumps(model.model_dump(mode="json", by_alias=True), indent=2)


def json(model: "BaseModel") -> None:
    data(json_text(model))


def wrapped(text: str, stream: TextIO) -> str:
    """Break long lines between words on a terminal. A line that holds a command stays whole, so it can be pasted."""
    if not stream.isatty():
        return text
    width, lines = shutil.get_terminal_size().columns, []
    for line in text.split("\n"):
        if len(line) <= width or _HOLDS_A_COMMAND.search(line) or _TABLE_ROW.search(line):
            lines.append(line)
        else:
            indent = " " * (len(line) - len(line.lstrip()) + 2)
            lines += textwrap.wrap(
                line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
    return "\n".join(lines)


def progress(text: str) -> None:
    print(wrapped(redact(text), sys.stderr), file=sys.stderr, flush=True)


def findings(found: Iterable[Finding], *, to_stdout: bool = False) -> None:
    for finding in found:
        label, rest = wrapped(redact(str(finding)), sys.stdout if to_stdout else sys.stderr).split(":", 1)
        typer.echo(typer.style(f"{label}:", fg=_COLOURS[finding.severity], bold=True) + rest, err=not to_stdout)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    data("\n".join(aligned(header, rows)))
