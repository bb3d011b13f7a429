"""Prints what `up` did, or would do."""

from typing import TYPE_CHECKING

from qwenstack.cli import output

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon
    from qwenstack.runtime.stacks import Stack
    from qwenstack.stack.plan import Plan


def print_started(stack: "Stack", daemon: "Daemon", as_json: bool, pages: dict[str, str] | None = None) -> None:
    from qwenstack.cli.json_outputs import StackStatus
    from qwenstack.compose.addons.webui import login_hint
    from qwenstack.runtime.ports import listening_urls
    from qwenstack.stack.status import Status
    from qwenstack.stack.vitals import chat_page

    urls = listening_urls(daemon, stack)
    if as_json:
        state = "ready" if stack.container_port else "running"
        output.json(StackStatus.of_status(Status(stack.name, state, "", stack, urls)))
    elif not stack.container_port:
        output.data(f"{stack.name} runs as a worker. Node 0 serves the model.")
    else:
        where = "" if daemon.is_local else f" (on {daemon.host_name})"
        only = "" if stack.port else " (no port is published; this is for containers on its networks)"
        output.data(f"url:   {stack.url}/v1{where}{only}")
        for url in urls[1:]:
            output.data(f"       {url}/v1")
        output.data(f"model: {stack.model}")
        for model in stack.models[1:]:
            output.data(f"       {model}")
        if stack.api_key:
            output.data(f"key:   `qwenstack key {stack.name}` prints it")
        for service, port in (pages or {}).items():
            output.data(f"{service}: http://127.0.0.1:{port}{where}")
        if "webui" in (pages or {}):
            output.data(f"       {login_hint(stack.project, stack.service)}")
        if page := chat_page(daemon, stack):
            output.data(f"page:  {page}{where}")
        commands = ("chat", "connect CLIENT") if stack.task == "chat" else ("check", "bench")
        output.data(f"next:  qwenstack {commands[0]} {stack.name}, or qwenstack {commands[1]} {stack.name}")


def print_plan(plan: "Plan", as_json: bool) -> None:
    from qwenstack.cli.json_outputs import DryRun

    if as_json:
        output.json(DryRun.of(plan))
    else:
        output.data("\n".join(plan.lines()))
        output.progress("This was a dry run, and nothing has changed.")
