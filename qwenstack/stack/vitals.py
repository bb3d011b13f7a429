"""What `status` adds about an engine: how busy it is, and why it last died."""

from collections import deque
from dataclasses import replace

from qwenstack.diagnosis.rulebook import Rule, rulebook
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.engines import engine_named
from qwenstack.engines.activity import Activity, Counters, counters_in
from qwenstack.findings import Finding, errors_in
from qwenstack.runtime.answers import metrics_text
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.logs import DIAGNOSED_LINES, OUT_OF_MEMORY, crash_line, ran_out_of_memory, stream_log
from qwenstack.runtime.stacks import Stack, get_stack

_RECENT_LINES = 2000
# An engine may take a while to end after the line that says why. A killed one ends at once.
_LAST_WORDS_SECONDS = 120
_KILL_SECONDS = 30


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


def summary(restarts: int, work: Activity | None) -> str:
    work = work or Activity()
    parts = {
        f"{work.running} running": work.running is not None,
        f"{work.waiting} waiting": bool(work.waiting),
        f"{work.cache_hit_rate or 0:.0%} cached": work.cache_hit_rate is not None,
        f"{work.draft_acceptance or 0:.0%} of drafts accepted": work.draft_acceptance is not None,
        f"{restarts} restart{'s' if restarts > 1 else ''}": restarts > 0,
    }
    return ", ".join(text for text, is_known in parts.items() if is_known)
