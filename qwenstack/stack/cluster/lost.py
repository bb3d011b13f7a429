"""What each node is doing, and which of them the stack has lost."""

import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import permutations

from qwenstack.engines import engine_named
from qwenstack.errors import HostError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.runtime.answers import NoAnswer, confirm_answers, is_ready
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.logs import stream_log
from qwenstack.runtime.stacks import Stack, get_stack, timestamp
from qwenstack.stack.cluster.nodes import Node, nodes_of

_ANSWER_SECONDS = 15
# PyTorch gives up on a missing node by then. An older log may have been rotated away.
_LONGEST_WAIT_SECONDS = 1800


@dataclass(frozen=True)
class Sighting:
    node: Node
    daemon: Daemon | None
    """None if its machine does not answer."""
    stack: Stack | None
    clock_offset: float = 0
    """How far its clock is ahead of this machine's."""

    @property
    def is_running(self) -> bool:
        return self.stack is not None and self.stack.is_running


def sightings(nodes: Sequence[Node], name: str) -> list[Sighting]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(partial(_sighting, name=name), nodes))


def _sighting(node: Node, name: str) -> Sighting:
    try:
        daemon = node.connect()
        offset = timestamp(daemon.sdk.api.info()["SystemTime"]) - time.time()
        return Sighting(node, daemon, get_stack(daemon, name), offset)
    except HostError:
        return Sighting(node, None, None)


def lost_nodes(seen: Sequence[Sighting]) -> dict[Node, Finding]:
    """The nodes that do not answer, that do not run although another does, or that have left the others' group."""
    lost = {each.node: each.node.unreachable() for each in seen if not each.daemon}
    if not (running := [each for each in seen if each.is_running]):
        return lost
    fates = {each.node: _fate(each.stack) for each in seen if each.daemon and not each.is_running}
    for older, younger in permutations(running, 2):
        if _was_in_a_group_before(older, younger):
            fates[younger.node] = "it has started again by itself, and cannot join a node that has not"
    name = next(each.stack.name for each in running if each.stack)
    fix = f"To start all nodes again: qwenstack restart {name}\nTheir logs: qwenstack logs {name}"
    for node, fate in fates.items():
        lost[node] = Finding("error", f"{node.title} is lost: {fate}.", fix, code="node-lost")
    return lost


def _was_in_a_group_before(older: Sighting, younger: Sighting) -> bool:
    """Both run, and node 0 may pass its /health. But a node loads its weights only once every other has joined it."""
    assert older.daemon and older.stack and younger.stack
    waited = (younger.stack.started_at - younger.clock_offset) - (older.stack.started_at - older.clock_offset)
    if not 0 < waited < _LONGEST_WAIT_SECONDS:
        return waited > 0
    since, loading = older.stack.started_at, engine_named(older.stack.engine).vitals.phases["loading"]
    return any(
        re.search(loading, text) for text in stream_log(older.daemon, older.stack, since=since, until=since + waited)
    )


def _fate(stack: Stack | None) -> str:
    if stack is None:
        return "its container is gone"
    return f"its engine ended with exit code {stack.exit_code}" if stack.state == "exited" else f"it is {stack.state}"


def is_whole(seen: Sequence[Sighting]) -> bool:
    """Whether all nodes run, in one group or on their way to one."""
    return all(each.is_running for each in seen) and not lost_nodes(seen)


def is_serving(head: Sighting) -> bool:
    assert head.daemon and head.stack
    with open_endpoint(head.daemon, head.stack) as endpoint:
        return is_ready(endpoint)


def refuse_lost(daemon: Daemon, stack: Stack) -> None:
    """Raise for a stack that has lost a node, where a request would only wait."""
    if not (lost := lost_nodes(sightings(nodes_of(daemon.url, stack.name), stack.name)).values()):
        return
    # A machine that ssh cannot reach may still be at work on the link.
    if not (all(finding.code == "node-unreachable" for finding in lost) and _answers(daemon, stack)):
        raise QwenstackError.from_findings(lost)


def _answers(daemon: Daemon, stack: Stack) -> bool:
    try:
        with open_endpoint(daemon, stack) as endpoint:
            confirm_answers(endpoint, _ANSWER_SECONDS)
    except NoAnswer:
        return False
    return True
