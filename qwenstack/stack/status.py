"""`status`: what each stack is doing, and what to do about it."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from docker.errors import APIError

from qwenstack.engines import engine_named
from qwenstack.engines.activity import Activity, ModelState
from qwenstack.errors import HostError, QwenstackError
from qwenstack.facts.nodes import NodeStatus
from qwenstack.facts.ports import PublishedPort
from qwenstack.findings import Finding, errors_in
from qwenstack.preparing.remembered import as_source
from qwenstack.runtime.answers import described, is_ready
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.logs import ran_out_of_memory, read_log
from qwenstack.runtime.model_states import model_states, overall
from qwenstack.runtime.ports import listening_urls
from qwenstack.runtime.stacks import STOPPED_CODES, Stack, choose_name, get_stack, list_stacks
from qwenstack.stack.addon_health import failing_addons
from qwenstack.stack.cluster.lost import Sighting, lost_nodes, sightings
from qwenstack.stack.cluster.nodes import Node, cluster_meant_by, nodes_of
from qwenstack.stack.docker_host import known_names
from qwenstack.stack.doors import open_doors, published_ports
from qwenstack.stack.hang_watch import watch_gaps
from qwenstack.stack.vitals import activity, gpu_bytes, last_death
from qwenstack.state.keys import load_key
from qwenstack.state.stacks import failed_log_path, load_last_good, load_pause, load_peers

# A crash loop that `up` stopped in mid-restart also ends with such a code, after a very short life.
_LOOP_SECONDS = 10
# What Docker answers about a container that has just gone, or is going.
_GONE = {404, 409}


@dataclass(frozen=True)
class Status:
    name: str
    state: str
    """ready, open, asleep, degraded, starting, running, unhealthy, crashing, failed, stopped, paused, incomplete
    or lost."""
    detail: str
    stack: Stack | None
    urls: tuple[str, ...] = ()
    """Every address at which it listens while it runs."""
    activity: Activity | None = None
    """Of a stack that is ready."""
    last_death: Finding | None = None
    models: dict[str, ModelState] = field(default_factory=dict)
    """Of a stack that serves several and answers."""
    findings: list[Finding] = field(default_factory=list)
    """What is wrong with a stack although it runs."""
    ports: list[PublishedPort] = field(default_factory=list)
    gpu_bytes: int | None = None
    uptime_seconds: int | None = None
    nodes: list[NodeStatus] = field(default_factory=list)
    """Of a stack that `up` has started on several machines."""


def status(name: str | None = None) -> list[Status]:
    """Of the named stack, or of all. The server itself is asked, since Docker's verdict lags."""
    try:
        daemon = connect()
    except HostError:
        if not (cluster := cluster_meant_by(name)):
            raise
        return [_with_nodes(Status(cluster[0], "lost", "", None), cluster[1])]
    stacks = {stack.name: stack for stack in list_stacks(daemon)}
    known = known_names(daemon)
    chosen = [choose_name(name, known)] if name else known
    found = []
    for each in chosen:
        try:
            found.append(_with_nodes(_status(daemon, each, stacks.get(each)), _readable_nodes(daemon, each)))
        except APIError as error:
            if error.status_code not in _GONE:
                raise
            found.append(Status(each, "incomplete", "Its container is being removed or replaced.", None))
    return found


def _readable_nodes(daemon: Daemon, name: str) -> list[Node]:
    with suppress(QwenstackError):  # `_status` reports the damage
        return nodes_of(daemon.url, name)
    return []


def _with_nodes(head: Status, nodes: list[Node]) -> Status:
    """Node 0's /health still passes after a worker has gone, so a lost node overrules it."""
    if not nodes:
        return head
    seen = sightings(nodes, head.name)
    lost = lost_nodes(seen)
    rows = [NodeStatus(each.node.number, each.node.host_name, _node_state(each, head, lost)) for each in seen]
    if lost:
        findings = [*lost.values(), *head.findings]
        return replace(head, state="lost", detail="", activity=None, findings=findings, nodes=rows)
    if head.state == "stopped" and any(row.state == "failed" for row in rows):
        return replace(head, state="failed", detail=f"qwenstack diagnose {head.name}", nodes=rows)
    return replace(head, nodes=rows)


def _node_state(seen: Sighting, head: Status, lost: Collection[Node]) -> str:
    if not seen.daemon:
        return "unreachable"
    if seen.node in lost:
        return "lost"
    return _state(seen.daemon, head.name, seen.stack)[0] if seen.node.number else head.state


def _status(daemon: Daemon, name: str, stack: Stack | None) -> Status:
    (state, detail), models = _state(daemon, name, stack), dict[str, ModelState]()
    if stack and stack.models and state == "ready":
        with open_endpoint(daemon, stack) as endpoint:
            state, detail = overall(name, models := model_states(daemon, stack, endpoint))
    for load in (load_last_good, load_key, load_pause, load_peers):
        try:
            load(daemon.key, name)
        except QwenstackError as damage:
            detail = f"{detail} {damage.cause} {damage.findings[0].fix}".strip()
    if stack is None:
        return Status(name, state, detail, stack)
    urls = listening_urls(daemon, stack) if stack.is_running else ()
    busy = activity(daemon, stack) if state == "ready" else None
    death = None if state == "stopped" else last_death(daemon, stack)
    doors = [] if state == "unhealthy" else open_doors(daemon, stack)
    if errors_in(doors):
        state = "open"
    findings = doors + watch_gaps(daemon, stack) + failing_addons(daemon, stack)
    found = Status(name, state, detail, stack, urls, busy, death, models, findings, published_ports(daemon, name))
    if not stack.is_running:
        return found
    return replace(
        found, gpu_bytes=gpu_bytes(daemon, stack), uptime_seconds=max(0, int(time.time() - stack.started_at))
    )


def _state(daemon: Daemon, name: str, stack: Stack | None) -> tuple[str, str]:
    why = f"qwenstack diagnose {name}"
    try:
        stack = stack or get_stack(daemon, name)
    except QwenstackError as error:
        return "incomplete", f"{error.cause} {error.findings[0].fix}"
    if stack is None:
        return "incomplete", f"It has no container. `up` starts it; `qwenstack down {name}` clears it."
    if stack.state == "created":
        if stack.start_error:
            return "failed", f"Docker could not start it: {why}"
        return "incomplete", "Its start was interrupted. `up` finishes it."
    if stack.state == "paused":
        return "paused", f"To resume it: qwenstack up {as_source(name)}"
    if stack.state == "restarting":
        return "crashing", f"Restarted {stack.restarts} times: {why}"
    if not stack.is_running:
        if _is_stopped_for_a_measurement(daemon, stack):
            return (
                "stopped",
                f"`tune`, `bench --native` or `up --replace` stopped it. If that was killed: qwenstack restart {name}",
            )
        if ran_out_of_memory(daemon, stack):
            return "failed", f"Out of memory: {why}"
        if _crashed(daemon, stack):
            return "failed", f"The engine ended by itself: {why}"
        return "stopped", f"qwenstack restart {name}"
    if not stack.container_port:
        return "running", "A worker; node 0 serves the model."
    with open_endpoint(daemon, stack) as endpoint:
        if is_ready(endpoint):
            if engine_named(stack.engine).vitals.is_asleep(partial(described, endpoint)):
                return "asleep", "The next request loads the model again."
            return "ready", ""
    if stack.health in {"healthy", "unhealthy"}:
        return "unhealthy", f"It does not answer: qwenstack restart {name}"
    restarts = f", after {stack.restarts} restarts" if stack.restarts else ""
    return "starting", f"Not ready yet{restarts}: qwenstack logs {name} --follow"


def _is_stopped_for_a_measurement(daemon: Daemon, stack: Stack) -> bool:
    with suppress(QwenstackError):
        return stack.container_id in (load_pause(daemon.key, stack.name) or [])
    return False


def _crashed(daemon: Daemon, stack: Stack) -> bool:
    if stack.exit_code not in STOPPED_CODES or (
        stack.restarts and stack.finished_at - stack.started_at < _LOOP_SECONDS
    ):
        return True
    last_words = engine_named(stack.engine).vitals.last_words
    return last_words is not None and last_words in read_log(daemon, stack, since=stack.started_at)


def failed_log(daemon: Daemon, name: str | None) -> str:
    """The log of the last start that was rolled back."""
    name = choose_name(name, known_names(daemon))
    if not (path := failed_log_path(daemon.key, name)).is_file():
        raise QwenstackError(f"No start of {name} has been rolled back.", f"Its present log: qwenstack logs {name}")
    return path.read_text(encoding="utf-8", errors="replace")
