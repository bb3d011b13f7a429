"""Starts the workers before node 0, watches them while it starts, and leaves no node running if that fails."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from qwenstack.diagnosis.root import UNKNOWN
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import HostError, QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.runtime.containers import start_containers
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack.cluster.lost import is_serving, is_whole, sightings
from qwenstack.stack.cluster.nodes import Node, nodes_of
from qwenstack.stack.cluster.stopping import stop_nodes
from qwenstack.stack.deployment import Deployment, compose_project, compose_text
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.watch import StartFailed
from qwenstack.state.stacks import write_compose_file

_LOOK_SECONDS = 1.0


@contextmanager
def workers_started(
    name: str, host: DockerHost, deployments: Mapping[Node, Deployment]
) -> Iterator[Callable[[], None]]:
    """Node 0 starts in the block, which gets a function that raises once a worker has died.

    No node can join a group that has formed, so all are stopped first if one is missing, or if there are
    `deployments` to run in place of the containers that the workers have.
    """
    nodes = nodes_of(host.daemon.url, name)
    seen = sightings(nodes, name)
    if away := [each.node.unreachable() for each in seen if not each.daemon]:
        raise HostError.from_findings(away)
    stays = not deployments and is_whole(seen)
    if not nodes or (stays and is_serving(seen[0])):
        yield lambda: None
        return
    workers = _Workers(name)
    try:
        if not stays:
            stop_nodes(nodes, name)
        for node in nodes[1:]:
            workers.start(node, deployments.get(node), host)
        yield workers.check_alive
    except BaseException as failure:
        remains = stop_nodes(nodes, name)
        if isinstance(failure, QwenstackError):
            failure.findings += [*workers.known_causes(), *remains]
        else:
            with suppress(OSError):  # the terminal may be gone
                host.report("\n".join(map(str, remains)) or f"Every node of {name} is stopped.")
        raise


def _deploy(deployment: Deployment, host: DockerHost) -> None:
    """Compose puts the file's `configs` into a container only when it starts that itself."""
    text = compose_text(deployment, host)
    file = write_compose_file(host.daemon.key, deployment.recipe.name, text, deployment.variables, host.report)
    with compose_project(deployment, host, file) as project:
        project.up(list(project.services()))


class _Workers:
    def __init__(self, name: str) -> None:
        self._name = name
        self._started: dict[Node, tuple[Daemon, Stack]] = {}
        self._looked = time.monotonic()

    def start(self, node: Node, deployment: Deployment | None, head: DockerHost) -> None:
        """As on node 0, what Docker refuses is the recipe's fault, and leads to a rollback."""
        try:
            with node.working(head) as host:
                host.progress.enter("starting", self._name)
                if deployment:
                    _deploy(deployment, host)
                else:
                    start_containers(host.daemon, self._name)
                if not (stack := get_stack(host.daemon, self._name)):
                    raise HostError("Its container is gone.", f"qwenstack restart {self._name}", code="node-lost")
        except HostError:
            raise
        except QwenstackError as error:
            raise StartFailed.from_findings(error.findings) from None
        self._started[node] = host.daemon, stack

    def check_alive(self) -> None:
        if time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        for node, (daemon, first) in self._started.items():
            try:
                now = get_stack(daemon, self._name)
            except HostError:
                raise HostError.from_findings([node.unreachable()]) from None
            if not (now and now.is_running and now.started_at == first.started_at):
                end = "\n".join(self._log(node).splitlines()[-8:])
                fix = f"Its whole log: qwenstack logs {self._name}"
                raise QwenstackError(f"{node.title} ended during the start.", fix, evidence=end, code="node-lost")
        self._looked = time.monotonic()

    def known_causes(self) -> list[Finding]:
        """A worker's fault may show on node 0 only as a broken connection."""
        causes = []
        for node, (_, stack) in self._started.items():
            found = errors_in(diagnose_text(self._log(node), stack.engine))
            causes += node.named_in([finding for finding in found if finding.code != UNKNOWN])
        return causes

    def _log(self, node: Node) -> str:
        _, first = self._started[node]
        with suppress(QwenstackError, OSError):  # its machine or its container may be gone
            return read_log(node.connect(), first, since=first.started_at)
        return ""
