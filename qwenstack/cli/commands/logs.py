from collections import deque
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument


def command(
    stack: StackArgument = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    tail: Annotated[int | None, typer.Option("--tail", "-n", min=0, help="Only the last N lines.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="That of the last start that was rolled back.")] = False,
) -> None:
    """Print the engine's log."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.runtime.logs import stream_log
    from qwenstack.runtime.stacks import find_stack
    from qwenstack.stack.status import failed_log

    daemon = connect()
    if failed:
        lines = failed_log(daemon, stack).splitlines(keepends=True)
        output.data("".join(deque(lines, maxlen=tail)), end="")
        return
    for text in stream_log(daemon, find_stack(daemon, stack), follow=follow, tail=tail):
        output.data(text, end="")
