"""What `status` adds about an engine: how busy it is, and why it last died."""

from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from qwenstack.diagnosis.rulebook import Rule, rulebook
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.engines import engine_named
from qwenstack.engines.activity import Activity, Counters, counters_in
from qwenstack.findings import Finding, errors_in
from qwenstack.host.programs import container_gpu_memory
from qwenstack.runtime.answers import metrics_text
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.logs import DIAGNOSED_LINES, OUT_OF_MEMORY, crash_line, ran_out_of_memory, stream_log
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack, get_stack

_RECENT_LINES = 2000
# An engine may take a while to end after the line that says why. A killed one ends at once.
_LAST_WORDS_SECONDS = 120
_KILL_SECONDS = 30
_PAGE_SECONDS = 2


def activity(daemon: Daemon, stack: Stack) -> Activity:
    """Of a stack that is ready."""

    def log() -> str:
        return "".join(stream_log(daemon, stack, tail=_RECENT_LINES, since=stack.started_at))

    def counters() -> Counters:
        with open_endpoint(daemon, stack) as endpoint:
            return counters_in(metrics_text(endpoint))

    return engine_named(stack.engine).vitals.activity(log, counters) or Activity()


def last_death(daemon: Daemon, stack: Stack) -> Finding | None:
    """Why the engine last ended, if Docker has restarted it since somebody started it."""
    return _cause_of_end(daemon, stack) if stack.restarts else None


def death_since(daemon: Daemon, before: Stack) -> Finding | None:
    """Why the engine that `before` shows runs no more. None while it does."""
    now = get_stack(daemon, before.name)
    if now is None or now.container_id != before.container_id:
        return Finding("error", "Something removed or replaced the stack.", "Start it, and try again.", code="replaced")
    if now.state in {"running", "paused"} and now.started_at == before.started_at:
        return None
    found = _cause_of_end(daemon, now)
    return replace(found, cause=f"{found.cause} It was restarted.") if now.is_running else found


def _cause_of_end(daemon: Daemon, stack: Stack) -> Finding:
    until = stack.started_at if stack.is_running else 0
    lines = stream_log(daemon, stack, since=stack.finished_at - _LAST_WORDS_SECONDS, until=until)
    log = "".join(deque(lines, DIAGNOSED_LINES))
    if ran_out_of_memory(daemon, stack, since=stack.finished_at - _KILL_SECONDS):
        log += OUT_OF_MEMORY
    if crash := crash_line(daemon, stack, since=stack.finished_at - 1):
        return diagnose_text(log + crash, stack.engine)[0]
    survivable = {rule.code for rule in rulebook() if isinstance(rule, Rule) and rule.survivable}
    causes = [found for found in errors_in(diagnose_text(log, stack.engine)) if found.code not in survivable]
    unexplained = Finding(
        "error",
        "The engine ended without giving a reason, as it does when it is killed.",
        f"Look for a killer such as earlyoom in the host's journal, and read: qwenstack logs {stack.name}",
        code="silent-death",
    )
    return next(iter(causes), unexplained)


def gpu_bytes(daemon: Daemon, stack: Stack) -> int | None:
    """What the engine holds on the GPUs, where the driver says."""
    machine = machine_of(daemon)
    return container_gpu_memory(machine, stack.container_id) if machine and stack.uses_gpu else None


def chat_page(daemon: Daemon, stack: Stack) -> str | None:
    """The address of the engine's own page, if it serves one at a published port."""
    if not stack.port or stack.task != "chat":
        return None
    with open_endpoint(daemon, stack) as endpoint, suppress(OSError, HTTPException):
        with closing(HTTPConnection(urlsplit(endpoint.url).netloc, timeout=_PAGE_SECONDS)) as connection:
            connection.request("GET", "/", headers={"Accept-Encoding": "gzip"})  # the page may exist only packed
            with connection.getresponse() as answer:
                is_page = answer.status == HTTPStatus.OK and "html" in answer.getheader("Content-Type", "")
        if is_page:
            return stack.url
    return None
