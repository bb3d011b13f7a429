"""`restart`: the same containers, stopped and started, so the stack keeps its key and its settings."""

from qwenstack.preparing.remembered import remembered
from qwenstack.progress import Report, silent
from qwenstack.runtime.stacks import Stack, choose_name, get_stack
from qwenstack.stack.cluster.nodes import nodes_of
from qwenstack.stack.cluster.stopping import stop_everywhere
from qwenstack.stack.docker_host import DockerHost, known_names
from qwenstack.stack.keys import held_key
from qwenstack.stack.resolve import UpRequest
from qwenstack.stack.start import announce, start
from qwenstack.stack.up import bring_up
from qwenstack.state.stacks import readable_last_good


def restart(name: str | None = None, *, report: Report = silent) -> Stack:
    """Return once the model has answered. Containers that are gone, or that lack the stack's key, are made again."""
    host = DockerHost.current(report)
    daemon = host.daemon
    name = choose_name(name, known_names(daemon))
    with host.holding(name):
        stack, held = get_stack(daemon, name), held_key(daemon, name)
        has_wrong_key = held.exists and (held.is_open or held.value != held.in_container)
        # This raises for a machine that is away, while the others still run.
        workers = [get_stack(node.connect(), name) for node in nodes_of(daemon.url, name)[1:]]
        if not stack or not all(workers) or (has_wrong_key and not stack.is_guest):
            return bring_up(UpRequest(remembered(daemon.key, name), api_key=held.value, keep_address=True), host)
        readable_last_good(daemon.key, name, report)  # a damaged record is no obstacle, but worth a warning
        host.progress.enter("stopping", name)
        stop_everywhere(daemon, name)
        stack = start(name, host)
    return announce(stack, host)
