"""The machines of a stack that has several. Node 0 is the current Docker host, whose state folder names the others."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.recipe.nodes import is_worker
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon, connect, connect_to, current_url, host_name_in, key_of
from qwenstack.runtime.stacks import choose_name, stack_name_in
from qwenstack.stack.docker_host import DockerHost, explained, known_names
from qwenstack.state.stacks import any_stack_has_peers, load_peers, names_with_peers, stored_names

_PEER = re.compile(r"(?:(ssh|tcp)://)?((?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[0-9a-f:]+\])(?::\d+)?)/?", re.I)


@dataclass(frozen=True)
class Node:
    number: int
    url: str
    """Of its Docker daemon."""

    def __str__(self) -> str:
        return f"node {self.number} ({self.host_name})"

    @property
    def title(self) -> str:
        """For the start of a sentence."""
        return f"N{str(self)[1:]}"

    @property
    def host_name(self) -> str:
        return host_name_in(self.url)

    def connect(self) -> Daemon:
        try:
            daemon = connect_to(self.url) if self.number else connect()
            daemon.ping()
        except HostError:
            raise HostError.from_findings([self.unreachable()]) from None
        return daemon

    def unreachable(self) -> Finding:
        fix = f"Check that the machine is on, and that this works without a password: docker -H {self.url} version"
        if self.url.startswith("unix://"):
            fix = "That is this machine's Docker. `qwenstack doctor` says what is wrong with it."
        return Finding("error", f"{self.title} does not answer.", fix, code="node-unreachable")

    def named_in(self, findings: Sequence[Finding]) -> list[Finding]:
        return [replace(finding, cause=f"{self.title}: {finding.cause}") for finding in findings]

    def host(self, head: DockerHost) -> DockerHost:
        """For a step that is written for one machine. Its progress names the node."""
        return DockerHost(self.connect(), head.progress.about(str(self)))

    @contextmanager
    def working(self, head: DockerHost) -> Iterator[DockerHost]:
        """The same, and what the step raises names the node too."""
        host = self.host(head)
        try:
            with explained():
                yield host
        except QwenstackError as error:
            error.findings = self.named_in(error.findings[:1]) + error.findings[1:]
            raise


def nodes_of(head_url: str, name: str) -> list[Node]:
    """Empty for a stack on one machine, and for a node that was started by itself."""
    return _numbered(head_url, load_peers(key_of(head_url), name))


def cluster_meant_by(name: str | None) -> tuple[str, list[Node]] | None:
    """The stack of that name, or the only one, if it has several machines. Node 0 need not answer."""
    if not any_stack_has_peers():
        return None
    url = current_url()
    if not (clusters := names_with_peers(key_of(url))):
        return None
    if name is None:
        try:
            name = choose_name(None, known_names(connect()))
        except HostError:
            name = choose_name(None, stored_names(key_of(url)))
    name = stack_name_in(name)
    return (name, nodes_of(url, name)) if name in clusters else None


def nodes_for(recipe: Recipe, peers: Sequence[str], head_url: str) -> list[Node]:
    """The machines on which the recipe is to run: with these peers, or else with those that its stack has."""
    had, given = nodes_of(head_url, recipe.name), _numbered(head_url, peer_urls(recipe, peers))
    size = len(recipe.cluster.addresses) if recipe.cluster and not is_worker(recipe) else 1
    if had and (given not in ([], had) or size != len(had)):
        raise InputError(
            f"{recipe.name} has {' and '.join(map(str, had))}, and `up` does not move a stack to other machines.",
            f"Remove it first; its key stays: qwenstack down {recipe.name}",
            code="other-nodes",
        )
    return given or had


def peer_urls(recipe: Recipe, peers: Sequence[str]) -> list[str]:
    """What `--peer` names, as Docker's addresses."""
    urls = [_url_of(peer.strip()) for listed in peers for peer in listed.split(",")]
    if not urls:
        return []
    if not recipe.cluster:
        raise InputError(f"{recipe.name} runs on one machine and has no peers.", "Leave --peer out, or use gb10-pair.")
    if is_worker(recipe):
        raise InputError("--peer starts every node, and --node starts one.", "Give one of the two.")
    if len(urls) != (others := len(recipe.cluster.addresses) - 1):
        raise InputError(
            f"cluster.addresses lists {others + 1} machines, which takes {others} --peer and not {len(urls)}.",
            "This Docker host is node 0. Name only the others, in the order of their addresses.",
        )
    return urls


def _url_of(peer: str) -> str:
    """As ssh takes a host, or as DOCKER_HOST does."""
    with suppress(ValueError):
        if found := _PEER.fullmatch(peer):
            url = f"{(found[1] or 'ssh').lower()}://{found[2]}"
            if urlsplit(url).port != 0:
                return url
    # The text is not repeated, as it may hold a password.
    raise InputError("--peer names no machine.", "Write HOST, USER@HOST or USER@HOST:PORT, and log in with a key.")


def _numbered(head_url: str, peers: Sequence[str]) -> list[Node]:
    return [Node(number, url) for number, url in enumerate([head_url, *peers])] if peers else []
