"""`status`: what each stack is doing, and what to do about it."""

from dataclasses import dataclass

from qwenstack.engines import engine_named
from qwenstack.runtime.answers import is_ready
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.events import ran_out_of_memory
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.stacks import Stack, choose_name, list_stacks, stack_names
from qwenstack.state.pauses import load_pause
from qwenstack.state.stacks import stored_names

# 0 after a clean stop; 130, 137 and 143 after the signals that `docker stop` and Ctrl-C send.
_STOPPED_CODES = {0, 130, 137, 143}
# A crash loop that `up` stopped in mid-restart also ends with such a code, after a very short life.
_LOOP_SECONDS = 10


@dataclass(frozen=True)
class Status:
    name: str
    state: str
    """ready, starting, running, unhealthy, crashing, failed, stopped, paused or incomplete."""
    detail: str
    stack: Stack | None


def status(name: str | None = None, *, daemon: Daemon | None = None) -> list[Status]:
    """Of the named stack, or of all. The server itself is asked, since Docker's verdict lags."""
    daemon = daemon or connect()
    stacks = {stack.name: stack for stack in list_stacks(daemon)}
    known = sorted({*stack_names(daemon), *stored_names(daemon.key)})
    chosen = [choose_name(name, known)] if name else known
    return [Status(each, *_state(daemon, each, stacks.get(each)), stacks.get(each)) for each in chosen]


def _state(daemon: Daemon, name: str, stack: Stack | None) -> tuple[str, str]:
    why = f"qwenstack diagnose {name}"
    if stack is None:
        return "incomplete", f"It has no container. `up` starts it; `qwenstack down {name}` clears it."
    if stack.state == "created":
        if stack.start_error:
            return "failed", f"Docker could not start it: {why}"
        return "incomplete", "Its start was interrupted. `up` finishes it."
    if stack.state == "paused":
        return "paused", f"docker unpause {stack.container_id[:12]}"
    if stack.state == "restarting":
        return "crashing", f"Restarted {stack.restarts} times: {why}"
    if not stack.is_running:
        if stack.container_id in (load_pause(daemon.key, name) or []):
            return "stopped", f"`tune` or `bench --native` stopped it. If that was killed: qwenstack restart {name}"
        if ran_out_of_memory(daemon, stack):
            return "failed", f"Out of memory: {why}"
        if _crashed(daemon, stack):
            return "failed", f"The engine ended by itself: {why}"
        return "stopped", f"qwenstack restart {name}"
    if not stack.port:
        return "running", "A worker; node 0 serves the model."
    with open_endpoint(daemon, stack) as endpoint:
        if is_ready(endpoint):
            return "ready", ""
    if stack.health in {"healthy", "unhealthy"}:
        return "unhealthy", f"It does not answer: qwenstack restart {name}"
    restarts = f", after {stack.restarts} restarts" if stack.restarts else ""
    return "starting", f"Not ready yet{restarts}: qwenstack logs {name} --follow"


def _crashed(daemon: Daemon, stack: Stack) -> bool:
    if stack.exit_code not in _STOPPED_CODES or (
        stack.restarts and stack.finished_at - stack.started_at < _LOOP_SECONDS
    ):
        return True
    last_words = engine_named(stack.engine).last_words
    return last_words is not None and last_words in read_log(daemon, stack, since=stack.started_at)
