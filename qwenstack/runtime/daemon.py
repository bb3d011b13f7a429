"""The connection to Docker. The SDK and the command line always reach the same daemon."""

import atexit
import hashlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import docker
import requests
import urllib3
from docker.errors import DockerException

from qwenstack.errors import HostError
from qwenstack.runtime.relay import relayed

_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 120
_BROKEN_CONNECTION = (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)


@dataclass
class Daemon:
    url: str
    sdk: docker.DockerClient
    environment: Mapping[str, str] = field(default_factory=dict)
    """What leads the `docker` command here. Empty for the daemon that it would use anyway."""

    def ping(self) -> None:
        """Raise soon if the host has gone. Any other request would wait for minutes."""
        self.sdk.api.get(f"{self.sdk.api.base_url}/_ping", timeout=_CONNECT_SECONDS)

    @property
    def is_local(self) -> bool:
        return self.url.startswith("unix://")

    @property
    def host_name(self) -> str:
        return host_name_in(self.url)

    @property
    def ssh(self) -> list[str] | None:
        """The command that reaches an ssh host, up to its destination."""
        address = urlsplit(self.url)
        if address.scheme != "ssh":
            return None
        port = ["-p", str(address.port)] if address.port else []
        user = f"{address.username}@" if address.username else ""
        return ["ssh", "-o", "BatchMode=yes", *port, "--", user + self.host_name]

    @property
    def key(self) -> str:
        return key_of(self.url)


def current_key() -> str:
    """The `key` of the daemon that `docker` would use. No connection is made."""
    return key_of(current_url())


def host_name_in(url: str) -> str:
    return urlsplit(url).hostname or "localhost"


def key_of(url: str) -> str:
    """Names a daemon in the state folder, so that stacks of one name on two hosts stay apart."""
    if url == "unix:///var/run/docker.sock":
        return "local"
    host = host_name_in(url).replace(":", "-")
    return f"{host}-{hashlib.sha256(url.encode()).hexdigest()[:8]}"


def connect() -> Daemon:
    """The daemon that `docker` itself would use, whether DOCKER_HOST or a context chooses it."""
    return _connect(current_url(), is_current=True)


def connect_to(url: str) -> Daemon:
    """The daemon at an address such as DOCKER_HOST takes."""
    return _connect(url, is_current=False)


def points_at_remote() -> bool:
    """Whether `docker` is set to use another machine. No connection is made."""
    return bool(shutil.which("docker")) and not current_url().startswith("unix://")


@cache
def _connect(url: str, *, is_current: bool) -> Daemon:
    environment = {} if is_current else {"DOCKER_HOST": url, "DOCKER_CONTEXT": ""}
    with ExitStack() as bridge:
        address = url if url.startswith("unix://") else _bridged(bridge, environment)
        try:
            sdk = docker.DockerClient(address, timeout=_CONNECT_SECONDS)
        except (DockerException, ValueError) as error:
            raise _unreachable(url, error) from None
        atexit.register(bridge.pop_all().close)
    sdk.api.timeout = _REQUEST_SECONDS
    sdk.api.send = _guarded(sdk.api.send, url)  # type: ignore[method-assign]
    # The SDK keeps a pool per request URL, which over ssh would be a login per request.
    adapter: Any = sdk.api.get_adapter(sdk.api.base_url)
    pool = adapter.get_connection(sdk.api.base_url)
    adapter.get_connection = lambda *_, **__: pool
    return Daemon(url, sdk, environment)


def _bridged(bridge: ExitStack, environment: Mapping[str, str]) -> str:
    """A private socket that leads to a remote daemon through `docker`, which knows its ssh and TLS settings."""
    path = bridge.enter_context(tempfile.TemporaryDirectory(prefix="qwenstack-", dir="/tmp")) + "/docker.sock"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    bridge.enter_context(relayed(listener, ["docker", "system", "dial-stdio"], environment))
    return f"unix://{path}"


def current_url() -> str:
    """The address of the daemon that `docker` would use. No connection is made."""
    if not shutil.which("docker") and shutil.which("podman"):
        raise _podman_alone()
    if not shutil.which("docker"):
        raise HostError(
            "Docker is not installed: there is no `docker` command.",
            "Install Docker Engine with the Compose plugin: https://docs.docker.com/engine/install/",
            code="docker-missing",
        )
    ask = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]
    answer = subprocess.run(ask, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise HostError(
            "Docker cannot tell which daemon to use.",
            "Check DOCKER_HOST and DOCKER_CONTEXT, and pick one from `docker context ls`.",
            evidence=answer.stderr.strip(),
            code="docker-unreachable",
        )
    if not answer.stdout.strip():  # as from podman-docker's `docker`, which is Podman itself
        raise _podman_alone()
    return answer.stdout.strip()


def _podman_alone() -> HostError:
    return HostError(
        "qwenstack drives Podman through Docker's own command line, which is not installed.",
        "Install docker-ce-cli and docker-compose-plugin in place of podman-docker, then: systemctl --user enable --now"
        " podman.socket && export DOCKER_HOST=unix://$XDG_RUNTIME_DIR/podman/podman.sock",
        code="docker-missing",
    )


def _guarded(send: Callable[..., requests.Response], url: str) -> Callable[..., requests.Response]:
    def guarded_send(*arguments: Any, **options: Any) -> requests.Response:
        try:
            return send(*arguments, **options)
        except _BROKEN_CONNECTION as error:
            raise _unreachable(url, error) from None

    return guarded_send


def _unreachable(url: str, error: Exception) -> HostError:
    if "Permission denied" in str(error) and url.startswith("unix://"):
        return HostError(
            f"You have no permission to use Docker's socket, {url}.",
            "Join the docker group, then log in again: sudo usermod -aG docker $USER",
            code="docker-socket-permission",
        )
    if url.startswith("unix://"):
        fix = "Start it (sudo systemctl start docker, or Docker Desktop), then try again."
    else:
        fix = "Check the address, and that `docker version` works there without asking for a password."
    return HostError(f"The Docker daemon at {url} does not answer.", fix, code="docker-unreachable")
