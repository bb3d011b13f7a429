"""`restart`: the same containers, stopped and started, so the stack keeps its key and its settings."""

from qwenstack.preparing.remembered import remembered
from qwenstack.progress import Progress, Report, silent
from qwenstack.recipe.schema import Health
from qwenstack.runtime.containers import start_containers, stop_stack
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.stacks import Stack, choose_name, get_stack, list_stacks
from qwenstack.stack.environment import at_its_own_address
from qwenstack.stack.keys import held_key
from qwenstack.stack.start import await_answer, explained
from qwenstack.stack.up import up
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import has_record, load_last_good, readable_last_good, stack_lock_key, stored_names


def restart(name: str | None = None, *, report: Report = silent, daemon: Daemon | None = None) -> Stack:
    """Returns once the model has answered. Containers that are gone, or that lack the stack's key, are made again."""
    daemon = daemon or connect()
    recorded = [stored for stored in stored_names(daemon.key) if has_record(daemon.key, stored)]
    name = choose_name(name, sorted({*(stack.name for stack in list_stacks(daemon)), *recorded}))
    with exclusive(stack_lock_key(daemon.key, name), f"the stack {name}"), explained():
        stack = get_stack(daemon, name)
        good = readable_last_good(daemon.key, name, report) if stack else load_last_good(daemon.key, name)
        recipe = good.recipe if good else None
        held = held_key(daemon, name)
        has_wrong_key = held.exists and (held.is_open or held.value != held.in_container)
        if not stack or (has_wrong_key and not stack.is_guest):
            with at_its_own_address():
                return up(recipe or remembered(daemon.key, name), report=report, daemon=daemon, api_key=held.value)
        progress = Progress(report)
        progress.enter("stopping", name)
        stop_stack(daemon, name)
        before = get_stack(daemon, name)
        progress.enter("starting", name)
        start_containers(daemon, name)
        stack = await_answer(daemon, name, before, progress, (recipe.health if recipe else Health()).start_period)
    progress.enter("ready")
    return stack
