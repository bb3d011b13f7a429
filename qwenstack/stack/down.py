"""`down`: remove a stack and what was stored about it. Models, images, volumes and its key stay."""

from contextlib import suppress
from functools import partial

from qwenstack.errors import QwenstackError
from qwenstack.progress import Report, silent
from qwenstack.runtime.containers import remove_stack
from qwenstack.runtime.daemon import Daemon, connect, points_at_remote
from qwenstack.runtime.stacks import choose_name, stack_name_in
from qwenstack.stack.boot.unit_files import uninstall_commands
from qwenstack.stack.cluster.nodes import cluster_meant_by
from qwenstack.stack.cluster.removing import remove_nodes
from qwenstack.stack.docker_host import known_names
from qwenstack.stack.guest import guest_named
from qwenstack.stack.keys import keep_key_past_removal
from qwenstack.stack.pausing import remove_leftovers
from qwenstack.state import keys
from qwenstack.state.client_files import written_client_files
from qwenstack.state.stacks import forget, stack_lock


def down(
    name: str | None = None,
    *,
    volumes: bool = False,
    forget_key: bool = False,
    force: bool = False,
    report: Report = silent,
) -> str | None:
    """Remove the stack of that name, or the only one. Returns its name, or None if it was not there.

    A node whose machine does not answer is kept in mind for the next `down`, unless `force` is set.
    """
    remove = partial(_remove, volumes=volumes, forget_key=forget_key)
    if cluster := cluster_meant_by(name):
        name, nodes = cluster
        existing = [name]
        remove_nodes(name, nodes, remove, force=force, report=report)
    else:
        daemon = connect()
        existing = known_names(daemon)
        if name is None and not existing:
            return None
        name = stack_name_in(name) if name else choose_name(None, existing)
        remove(daemon, name, report)
    with suppress(QwenstackError):
        if clients := [str(path) for path, record in written_client_files().items() if name in record.patches]:
            report(f"These clients' files still point at {name}: {', '.join(clients)}")
            report(f"To take it out of one: qwenstack connect CLIENT {name} --remove")
    for command in [] if points_at_remote() else uninstall_commands(name):
        report(f"warning: the boot unit of {name} has nothing to start now, and will fail.\n  fix: {command}")
    return name if name in existing else None


def _remove(daemon: Daemon, name: str, report: Report, *, volumes: bool, forget_key: bool) -> None:
    with stack_lock(daemon.key, name):
        remove_leftovers(daemon, name, report)
        guest = guest_named(daemon, name)
        keep_key_past_removal(daemon, name)
        for kept in remove_stack(daemon, name, volumes=volumes, key=forget_key):
            report(kept)
        if guest:
            report(f"The rest of the Compose project {guest.project} stays. Its next `up` makes {name} again.")
        forget(daemon.key, name, report)
        if forget_key:
            keys.forget_key(daemon.key, name)
