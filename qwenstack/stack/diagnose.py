"""Finds the log that `diagnose` was asked about: a file, standard input or a stack's."""

import os
import re
import zlib
from collections.abc import Iterator
from functools import partial
from gzip import GzipFile
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

from qwenstack.diagnosis.blocks import BLOCK_SIZE
from qwenstack.diagnosis.scan import diagnose_stream, diagnose_text
from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.userpath import user_path

if TYPE_CHECKING:
    from qwenstack.recipe.schema import Recipe
    from qwenstack.runtime.stacks import Stack

_STACK_NAME = re.compile(r"[\w-]+")
_GZIP_MAGIC = b"\x1f\x8b"


def diagnose(
    source: "str | Path | Stack | Recipe | None" = None, *, text: str | None = None, piped: bool = False
) -> list[Finding]:
    """A file wins over a stack of its name. With no source: `text`, standard input if `piped`, or the only stack."""
    if source is None and text is not None:
        return diagnose_text(text)
    if source is None:
        return (_diagnose_file("-") if piped else []) or _diagnose_stack(None)
    if not isinstance(source, str | Path):
        return _diagnose_stack(source.name)
    if isinstance(source, str) and source != "-" and _STACK_NAME.fullmatch(source) and not os.path.isfile(source):  # noqa: PTH113 (never raises)
        try:
            return _diagnose_stack(source)
        except QwenstackError as error:
            raise InputError(f"There is no file {source}. {error.findings[0].cause}", error.findings[0].fix) from None
    if found := _diagnose_file(source):
        return found
    raise InputError("The log is empty.", "Engines write to standard error, so capture that too: COMMAND 2>&1")


def _diagnose_file(source: str | Path) -> list[Finding]:
    """Nothing for an empty file."""
    try:
        with open(0 if source == "-" else user_path(source), "rb", closefd=source != "-") as file:
            return diagnose_stream(_chunks(file)) if file.peek() else []
    except (OSError, ValueError, RuntimeError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {reason}.", "Name a log file, a stack, or - for a pipe.") from None


def _chunks(file: BufferedReader) -> Iterator[bytes]:
    reader = GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
    return iter(partial(reader.read, BLOCK_SIZE), b"")


def _diagnose_stack(name: str | None) -> list[Finding]:
    # Imported here, so that reading a file neither needs Docker nor waits for its libraries.
    from qwenstack.stack.examine import examine_stack

    return examine_stack(name)
