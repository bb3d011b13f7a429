"""Freezes an engine in a test's own container, and waits for what its health check does about it."""

import ctypes
import os
import threading
import time

from tests.rig.need import unavailable

ENGINE = "$(cut -d' ' -f1 /proc/1/task/1/children)"
"""The engine's process, for a shell in the container."""

_PTRACE_SEIZE, _PTRACE_INTERRUPT = 0x4206, 0x4207


def freeze_thread(container):
    """Stops only the engine's main thread, as a GPU call that never returns does. A signal would stop them all."""
    top = container.top(ps_args="-eo pid,ppid")["Processes"]
    stop_thread(min(int(pid) for pid, parent in top if int(parent) == container.attrs["State"]["Pid"]))


def stop_thread(pid):
    libc, stopped, refused = ctypes.CDLL(None), threading.Event(), []

    def trace():
        refused.extend(call for call in (_PTRACE_SEIZE, _PTRACE_INTERRUPT) if libc.ptrace(call, pid, None, None))
        stopped.set()
        # The process is gone only once its tracer has seen it end.
        while not refused and os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
            pass

    threading.Thread(target=trace, daemon=True).start()
    stopped.wait()
    if refused:
        unavailable("this user may not trace a container's process")


def _eventually(container, holds, seconds):
    deadline = time.monotonic() + seconds
    while container.reload() or not holds():
        assert time.monotonic() < deadline, container.attrs["State"]
        time.sleep(0.1)


def await_restart(container, seconds=240):
    """The verdicts that Docker gave before it."""
    verdicts = set()

    def is_back():
        if not container.attrs["RestartCount"] and container.status == "running":
            verdicts.add(container.health)
        return container.attrs["RestartCount"] and container.health == "healthy"

    _eventually(container, is_back, seconds)
    return verdicts


def await_watch(container, running=None):
    """Until a health check runs a command with these words, or else until the next one has passed."""

    def passed():
        return [check["End"] for check in container.attrs["State"]["Health"]["Log"] if not check["ExitCode"]]

    container.reload()
    earlier = set(passed())
    if running:
        _eventually(container, lambda: running in str(container.top(ps_args="axww")), 60)
    else:
        _eventually(container, lambda: set(passed()) - earlier, 60)
