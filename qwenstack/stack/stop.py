"""`stop`: free a stack's GPU and memory, and keep everything else."""

from qwenstack.progress import Report, silent
from qwenstack.runtime.containers import stop_stack
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import find_stack
from qwenstack.stack.boot.unit_files import uninstall_commands
from qwenstack.stack.docker_host import explained
from qwenstack.state.stacks import end_pause, stack_lock


def stop(name: str | None = None, *, report: Report = silent) -> str:
    """Stop the stack of that name, or the only one, and return its name."""
    daemon = connect()
    name = find_stack(daemon, name).name
    with stack_lock(daemon.key, name), explained():
        stop_stack(daemon, name)
        end_pause(daemon.key, name)  # or the next measurement would bring it back
    for command in uninstall_commands(name) if daemon.is_local else []:
        report(f"Its unit starts {name} again at the next boot. To prevent that: {command}")
    return name
