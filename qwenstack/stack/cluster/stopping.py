"""Stops a stack on every machine that it has."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.runtime.containers import stop_stack, unpause_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.stack.cluster.nodes import Node, nodes_of
from qwenstack.stack.docker_host import explained


def stop_everywhere(daemon: Daemon, name: str) -> list[Finding]:
    """For a stack of any size. Returns a warning for each node that may still run."""
    if nodes := nodes_of(daemon.url, name):
        return stop_nodes(nodes, name)
    stop_stack(daemon, name)
    return []


def stop_nodes(nodes: list[Node], name: str) -> list[Finding]:
    # In threads, so that a silent machine delays no other, and so that a second Ctrl-C cuts none short.
    with ThreadPoolExecutor() as pool:
        return [left for left in pool.map(partial(_stop, name=name), nodes) if left]


def _stop(node: Node, name: str) -> Finding | None:
    try:
        with explained():
            daemon = node.connect()
            unpause_stack(daemon, name)
            stop_stack(daemon, name)
    except QwenstackError as error:
        cause = f"{node.title} could not be stopped, and may still hold its GPU."
        return Finding("warning", cause, f"Once it answers: qwenstack stop {name}", error.cause, "node-remains")
    return None
