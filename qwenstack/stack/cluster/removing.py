"""Removes a stack from each of its machines that answers, and says what remains on the others."""

from collections.abc import Callable, Sequence

from qwenstack.errors import HostError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.progress import Report
from qwenstack.runtime.daemon import Daemon, key_of
from qwenstack.stack.cluster.nodes import Node
from qwenstack.stack.docker_host import explained
from qwenstack.state.stacks import forget, save_peers, stack_lock


def remove_nodes(
    name: str, nodes: Sequence[Node], remove: Callable[[Daemon, str, Report], None], *, force: bool, report: Report
) -> None:
    """`remove` does the work on one machine. `force` forgets the nodes that remain."""
    head_key, left = key_of(nodes[0].url), dict[Node, str]()
    with stack_lock(head_key, name):
        to_do = list(nodes)
        try:
            for node in nodes:
                try:
                    with explained():
                        remove(node.connect(), name, report)
                except QwenstackError as error:
                    left[node] = error.cause
                    if not force:
                        continue
                    forget(key_of(node.url), name, report)
                to_do.remove(node)
        finally:
            if to_do:  # removing node 0 has forgotten where the others are
                save_peers(head_key, name, [node.url for node in nodes[1:]])
    remains = [_remains(name, node, why, is_forgotten=force) for node, why in left.items()]
    if remains and not force:
        gone = [Finding("info", f"{node.title} is removed.") for node in nodes if node not in left]
        raise HostError.from_findings([*remains, *gone])
    for warning in remains:
        report(str(warning))


def _remains(name: str, node: Node, why: str, *, is_forgotten: bool) -> Finding:
    cause = f"{name} remains on {node}, where it may hold the GPU, also after a reboot."
    if is_forgotten:
        fix = f"If that machine comes back: DOCKER_HOST={node.url} qwenstack down {name}"
        return Finding("warning", cause, fix, why, "node-remains")
    fix = f"Once it answers: qwenstack down {name}\nIf it is gone for good: qwenstack down {name} --force"
    return Finding("error", cause, fix, why, "node-remains")
