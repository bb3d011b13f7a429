"""`down`: remove a stack and what was stored about it. Models, images and volumes stay."""

from qwenstack.progress import Report, silent
from qwenstack.runtime.containers import remove_stack
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.stacks import choose_name, stack_name_in, stack_names
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import forget, stack_lock_key, stored_names


def down(
    name: str | None = None, *, volumes: bool = False, report: Report = silent, daemon: Daemon | None = None
) -> str | None:
    """Remove the stack of that name, or the only one. Returns its name, or None if it was not there."""
    daemon = daemon or connect()
    existing = sorted({*stack_names(daemon), *stored_names(daemon.key)})
    if name is None and not existing:
        return None
    name = stack_name_in(name) if name else choose_name(None, existing)
    with exclusive(stack_lock_key(daemon.key, name), f"the stack {name}"):
        for kept in remove_stack(daemon, name, volumes=volumes):
            report(kept)
        forget(daemon.key, name)
    return name if name in existing else None
