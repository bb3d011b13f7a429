"""A stack's log."""

import codecs
from collections.abc import Iterator
from typing import Any, Literal

from qwenstack.redaction import redact
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, timestamp

DIAGNOSED_LINES = 5000
OUT_OF_MEMORY = "container was OOMKilled (exit code 137)\n"
"""The kernel kills without a word in the log, so this stands in for one."""
_LONGEST_LINE = 1 << 20
_CRASH_CODES = {"132", "134", "135", "136", "139"}  # 128 plus SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV


def stream_log(
    daemon: Daemon, stack: Stack, *, follow: bool = False, tail: int | None = None, since: float = 0, until: float = 0
) -> Iterator[str]:
    """The engine's log, line by line, with secrets hidden."""
    lines: int | Literal["all"] = "all" if tail is None else tail
    chunks = daemon.sdk.api.logs(
        stack.container_id, stream=True, follow=follow, tail=lines, since=since or None, until=until or None
    )
    pending = ""
    for text in codecs.iterdecode(chunks, "utf-8", errors="replace"):
        complete, newline, pending = (pending + text).rpartition("\n")
        if len(pending) > _LONGEST_LINE:
            complete, pending = complete + newline + pending, ""
        if complete or newline:
            yield redact(complete, stack.secrets) + "\n"
    if pending:
        yield redact(pending, stack.secrets) + "\n"


def read_log(daemon: Daemon, stack: Stack, *, since: float = 0) -> str:
    """The end of the log, with what only Docker knows about the way the engine ended."""
    text = "".join(stream_log(daemon, stack, tail=DIAGNOSED_LINES, since=since))
    if stack.start_error:
        text += stack.start_error + "\n"
    if stack.oom_killed:
        text += OUT_OF_MEMORY
    return text


def ran_out_of_memory(daemon: Daemon, stack: Stack, since: float = 0) -> bool:
    """Whether the kernel killed the engine. A restart wipes the container's own mark, but Docker keeps the event."""
    return stack.oom_killed or bool(_events(daemon, stack, "oom", since))


def crash_line(daemon: Daemon, stack: Stack, since: float = 0) -> str:
    """A line that stands in for the engine's last crash, since no shell reports one in a container. Else empty."""
    codes = [event["Actor"]["Attributes"].get("exitCode") for event in _events(daemon, stack, "die", since)]
    crashes = [code for code in [*codes, str(stack.exit_code)] if code in _CRASH_CODES]
    return f"container exited with code {crashes[-1]}\n" if crashes else ""


def _events(daemon: Daemon, stack: Stack, kind: str, since: float) -> list[dict[str, Any]]:
    # By the daemon's clock, since an end that lies in its future is waited for. The SDK's types lack fractions.
    now: Any = f"{timestamp(daemon.sdk.api.info()['SystemTime']):.6f}"
    filters = {"container": stack.container_id, "event": kind}
    return list(daemon.sdk.api.events(since=max(1, int(since)), until=now, filters=filters, decode=True))
