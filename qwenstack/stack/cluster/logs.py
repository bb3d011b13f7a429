"""The nodes' logs as one, with each line's node before it."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from queue import Queue

from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.progress import Report
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.logs import read_log, stream_log
from qwenstack.runtime.stacks import Stack
from qwenstack.stack.cluster.lost import sightings
from qwenstack.stack.cluster.nodes import Node, nodes_of

_WAITING_CHUNKS = 64


def cluster_log(
    name: str, nodes: Sequence[Node], *, only: int | None, follow: bool, tail: int | None, report: Report
) -> Iterator[str]:
    """One node after the other, or as they speak with `follow`. A node that has no log to give is reported."""
    if only is not None and only >= len(nodes):
        raise InputError(f"{name} has nodes 0 to {len(nodes) - 1}, and no node {only}.", "Name one of those.")
    logs, missing = [], []
    for each in sightings(nodes if only is None else [nodes[only]], name):
        if each.daemon and each.stack:
            log = stream_log(each.daemon, each.stack, follow=follow, tail=tail)
            logs.append(_marked(each.node, log) if only is None else log)
        else:
            gone = Finding("error", f"{each.node.title} has no container.", f"qwenstack restart {name}")
            missing.append(gone if each.daemon else each.node.unreachable())
    if not logs:
        raise QwenstackError.from_findings(missing)
    for finding in missing:
        report(f"warning: {finding.cause}")
    return _merged(logs) if follow else (text for log in logs for text in log)


def whole_log(daemon: Daemon, stack: Stack) -> str:
    """The end of the log of a stack of any size."""
    if not (nodes := nodes_of(daemon.url, stack.name)):
        return read_log(daemon, stack)
    seen = sightings(nodes, stack.name)
    logs = (_marked(each.node, [read_log(each.daemon, each.stack)]) for each in seen if each.daemon and each.stack)
    return "".join(text for log in logs for text in log)


def mark(node: int) -> str:
    return f"node {node} | "


def _marked(node: Node, log: Iterable[str]) -> Iterator[str]:
    for text in log:
        yield "".join(f"{mark(node.number)}{line}\n" for line in text.split("\n")[:-1])


def _merged(logs: Sequence[Iterator[str]]) -> Iterator[str]:
    spoken: Queue[str | Exception | None] = Queue(_WAITING_CHUNKS)

    def follow(log: Iterator[str]) -> None:
        try:
            for text in log:
                spoken.put(text)
            spoken.put(None)
        except Exception as error:
            spoken.put(error)

    for log in logs:
        threading.Thread(target=follow, args=(log,), daemon=True).start()
    for _ in logs:
        while isinstance(text := spoken.get(), str):
            yield text
        if text:
            raise text
