"""`diagnose` for a stack: its log, Docker's record of how it ended, and its speed."""

from dataclasses import replace

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.findings import Finding, errors_in
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.logs import OUT_OF_MEMORY, crash_line, ran_out_of_memory, read_log
from qwenstack.runtime.model_states import load_failures
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.cluster.lost import lost_nodes, sightings
from qwenstack.stack.cluster.nodes import Node, cluster_meant_by
from qwenstack.stack.evidence import machine_line
from qwenstack.stack.slowness import speed_findings
from qwenstack.stack.vitals import last_death


def examine_stack(name: str | None) -> list[Finding]:
    if cluster := cluster_meant_by(name):
        return _examine_nodes(*cluster)
    daemon = connect()
    return _examine(daemon, find_stack(daemon, name))


def _examine_nodes(name: str, nodes: list[Node]) -> list[Finding]:
    seen = sightings(nodes, name)
    findings = list(lost_nodes(seen).values())
    for each in seen:
        if each.daemon and each.stack:
            findings += each.node.named_in(_examine(each.daemon, each.stack))
    return findings or [Finding("error", f"{name} has no container on any machine.", f"qwenstack restart {name}")]


def _examine(daemon: Daemon, stack: Stack) -> list[Finding]:
    if stack.models and stack.is_running and (failures := load_failures(daemon, stack)):
        return failures
    log = machine_line(daemon, stack) + read_log(daemon, stack) + _memory_kill(daemon, stack)
    crash = crash_line(daemon, stack)
    if not stack.is_running:
        return diagnose_text(log + crash, stack.engine)
    found = diagnose_text(log, stack.engine)
    if errors_in(found):
        return found
    trouble = [finding for finding in found if finding.severity != "info"]
    if crash:
        earlier = last_death(daemon, stack) or diagnose_text(crash, stack.engine)[0]
        return [replace(earlier, cause=f"{earlier.cause} It has started again since."), *trouble]
    return [*speed_findings(daemon, stack, trouble), *trouble] or found


def _memory_kill(daemon: Daemon, stack: Stack) -> str:
    """A line for a kill that a restart has wiped from the container's state."""
    if stack.oom_killed or not ran_out_of_memory(daemon, stack):
        return ""
    is_over = stack.is_running and stack.health == "healthy"
    return "Docker recorded an earlier out-of-memory kill\n" if is_over else OUT_OF_MEMORY
