import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.errors import InputError
from qwenstack.findings import errors_in

_WATCH_SECONDS = 2
_CLEAR_SCREEN = "\x1b[H\x1b[J"
_NO_STACK = "There is no stack. Start one with `qwenstack up`."


def command(
    stack: StackArgument = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it current on one screen, until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what each stack is doing. Exits 1 if one is open that should have a key, or has lost a node."""
    from qwenstack.cli.json_outputs import StackList, StackStatus
    from qwenstack.cli.status_output import status_text
    from qwenstack.stack.status import status

    def look() -> list[StackStatus]:
        return [StackStatus.of_status(found) for found in status(stack)]

    if watch and as_json:
        raise InputError("--watch is for a screen, and --json prints one object.", "Give one of the two.")
    rows = look()
    if watch:
        with suppress(KeyboardInterrupt):
            while True:
                output.data(
                    (_CLEAR_SCREEN if sys.stdout.isatty() else "\n") + (status_text(rows) if rows else _NO_STACK)
                )
                time.sleep(_WATCH_SECONDS)
                rows = look()
    elif as_json:
        output.json(StackList(stacks=rows))
    elif rows:
        output.data(status_text(rows))
    else:
        output.progress(_NO_STACK)
    if any(errors_in(row.findings) for row in rows):
        raise typer.Exit(1)
