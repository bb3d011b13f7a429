"""Printing. Data goes to stdout, progress and problems to stderr, and secrets to neither."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from qwenstack.findings import Finding
from qwenstack.redaction import redact
from qwenstack.tables import aligned

if TYPE_CHECKING:
    from pydantic import BaseModel

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def data(text: str, end: str = "\n") -> None:
    print(text, end=end, flush=True)


def json_text(model: "BaseModel") -> str:
    from json import dumps

    return dumps(model.model_dump(mode="json", by_alias=True), indent=2)


def json(model: "BaseModel") -> None:
    data(json_text(model))


def progress(text: str) -> None:
    print(redact(text), file=sys.stderr, flush=True)


def findings(found: Iterable[Finding], *, to_stdout: bool = False) -> None:
    for finding in found:
        label, rest = redact(str(finding)).split(":", 1)
        typer.echo(typer.style(f"{label}:", fg=_COLOURS[finding.severity], bold=True) + rest, err=not to_stdout)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    data("\n".join(aligned(header, rows)))
