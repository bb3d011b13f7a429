"""Frees a stack's memory for a measurement, and brings the very same containers back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from qwenstack.progress import Progress, Report, silent
from qwenstack.recipe.schema import Health
from qwenstack.runtime.containers import running_containers, start_containers, stop_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import get_stack
from qwenstack.stack.start import await_answer, explained
from qwenstack.state.locks import exclusive
from qwenstack.state.pauses import end_pause, load_pause, save_pause
from qwenstack.state.stacks import load_record, stack_lock_key


@contextmanager
def paused(daemon: Daemon, name: str, report: Report) -> Iterator[None]:
    """Holds the stack's lock. What an earlier, killed pause left stopped is brought back too."""
    with exclusive(stack_lock_key(daemon.key, name), f"the stack {name}"), explained():
        running = running_containers(daemon, name)
        owed = sorted({*running, *(load_pause(daemon.key, name) or [])})
        save_pause(daemon.key, name, owed)
        try:
            if running:
                report(f"pausing {name}")
                stop_stack(daemon, name)
            yield
        finally:
            resume(daemon, name, owed, report)


def resume(daemon: Daemon, name: str, containers: list[str], report: Report) -> None:
    before = get_stack(daemon, name)
    start_containers(daemon, name, containers)
    end_pause(daemon.key, name)
    if before and before.container_id in containers:
        with suppress(OSError):  # the terminal may be gone
            report(f"bringing {name} back")
        recipe = load_record(daemon.key, name)
        await_answer(daemon, name, before, Progress(silent), (recipe.health if recipe else Health()).start_period)
