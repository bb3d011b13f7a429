"""Prints a stack that has answered."""

from typing import TYPE_CHECKING

from qwenstack.cli import output

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon
    from qwenstack.runtime.stacks import Stack


def print_started(stack: "Stack", daemon: "Daemon", as_json: bool, pages: dict[str, str] | None = None) -> None:
    from qwenstack.cli.json_outputs import StackStatus
    from qwenstack.stack.status import Status

    if as_json:
        output.json(StackStatus.of_status(Status(stack.name, "ready" if stack.port else "running", "", stack)))
    elif not stack.port:
        output.data(f"{stack.name} runs as a worker. Node 0 serves the model.")
    else:
        where = "" if daemon.is_local else f" (on {daemon.host_name})"
        output.data(f"url:   {stack.url}/v1{where}\nmodel: {stack.model}")
        for service, port in (pages or {}).items():
            output.data(f"{service}: http://127.0.0.1:{port}{where}")
