"""`restart`: the same containers, stopped and started, so the stack keeps its key and its settings."""

from qwenstack.progress import Progress, Report, silent
from qwenstack.recipe.schema import Health
from qwenstack.runtime.containers import start_containers, stop_stack
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.stacks import Stack, choose_name, get_stack, list_stacks
from qwenstack.stack.start import await_answer, explained
from qwenstack.stack.up import up
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import load_record, stack_lock_key, stored_names


def restart(name: str | None = None, *, report: Report = silent, daemon: Daemon | None = None) -> Stack:
    """Returns once the model has answered. A stack whose containers are gone is made again from its last recipe."""
    daemon = daemon or connect()
    recorded = [stored for stored in stored_names(daemon.key) if load_record(daemon.key, stored)]
    name = choose_name(name, sorted({*(stack.name for stack in list_stacks(daemon)), *recorded}))
    with exclusive(stack_lock_key(daemon.key, name), f"the stack {name}"), explained():
        recipe = load_record(daemon.key, name)
        if recipe and not get_stack(daemon, name):
            return up(recipe, report=report, daemon=daemon)
        progress = Progress(report)
        progress.enter("stopping", name)
        stop_stack(daemon, name)
        before = get_stack(daemon, name)
        progress.enter("starting", name)
        start_containers(daemon, name)
        stack = await_answer(daemon, name, before, progress, (recipe.health if recipe else Health()).start_period)
    progress.enter("ready")
    return stack
