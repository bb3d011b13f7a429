from collections import deque
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument
from qwenstack.errors import InputError


def command(
    stack: StackArgument = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    tail: Annotated[int | None, typer.Option("--tail", "-n", min=0, help="Only the last N lines.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="That of the last start that was rolled back.")] = False,
    node: Annotated[int | None, typer.Option("--node", min=0, help="Only this node of a cluster.")] = None,
) -> None:
    """Print the engine's log."""
    from qwenstack.runtime.daemon import connect
    from qwenstack.runtime.logs import stream_log
    from qwenstack.runtime.stacks import find_stack
    from qwenstack.stack.cluster.logs import cluster_log, mark
    from qwenstack.stack.cluster.nodes import cluster_meant_by
    from qwenstack.stack.status import failed_log

    if failed:
        lines = failed_log(connect(), stack).splitlines(keepends=True)
        own = (line for line in lines if node is None or line.startswith(mark(node)))
        output.data("".join(deque(own, maxlen=tail)), end="")
        return
    if cluster := cluster_meant_by(stack):
        log = cluster_log(*cluster, only=node, follow=follow, tail=tail, report=output.progress)
    elif node is not None:
        raise InputError("--node is for a stack that `up --peer` has started.", "Leave it out.")
    else:
        daemon = connect()
        log = stream_log(daemon, find_stack(daemon, stack), follow=follow, tail=tail)
    for text in log:
        output.data(text, end="")
