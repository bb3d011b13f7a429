"""`stop`: free a stack's GPU and memory, and keep everything else."""

from qwenstack.errors import HostError
from qwenstack.findings import Finding
from qwenstack.progress import Report, silent
from qwenstack.runtime.containers import stop_stack
from qwenstack.runtime.daemon import connect, current_key, points_at_remote
from qwenstack.runtime.stacks import find_stack
from qwenstack.stack.boot.unit_files import uninstall_commands
from qwenstack.stack.cluster.nodes import cluster_meant_by
from qwenstack.stack.cluster.stopping import stop_nodes
from qwenstack.stack.docker_host import explained
from qwenstack.state.stacks import end_pause, stack_lock


def stop(name: str | None = None, *, report: Report = silent) -> str:
    """Stop the stack of that name, or the only one, and return its name."""
    name, nodes = cluster_meant_by(name) or (find_stack(connect(), name).name, [])
    daemon_key = current_key()
    with stack_lock(daemon_key, name), explained():
        remains = stop_nodes(nodes, name)
        if not nodes:
            stop_stack(connect(), name)
        end_pause(daemon_key, name)  # or the next measurement would bring it back
    if remains:
        partly = Finding("error", f"{name} is stopped on {len(nodes) - len(remains)} of its {len(nodes)} machines.")
        raise HostError.from_findings([partly, *remains])
    for command in [] if points_at_remote() else uninstall_commands(name):
        report(f"Its unit starts {name} again at the next boot. To prevent that: {command}")
    return name
