"""The connection to Docker. The SDK and the command line always reach the same daemon."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import docker
import requests
import urllib3
from docker.errors import DockerException
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from qwenstack.errors import QwenstackError

if TYPE_CHECKING:
    import python_on_whales

_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 120
_BROKEN_CONNECTION = (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError)


@dataclass
class Daemon:
    url: str
    sdk: docker.DockerClient

    @cached_property
    def cli(self) -> "python_on_whales.DockerClient":
        import python_on_whales

        return python_on_whales.DockerClient()

    @property
    def is_local(self) -> bool:
        return self.url.startswith("unix://")

    @property
    def host_name(self) -> str:
        return urlsplit(self.url).hostname or "localhost"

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
        """Names this daemon in the state folder, so that stacks of one name on two hosts stay apart."""
        if self.url == "unix:///var/run/docker.sock":
            return "local"
        return f"{self.host_name.replace(':', '-')}-{hashlib.sha256(self.url.encode()).hexdigest()[:8]}"


def connect() -> Daemon:
    """The daemon that `docker` itself would use, whether DOCKER_HOST or a context chooses it."""
    url, tls = _current_endpoint()
    try:
        sdk = docker.DockerClient(url, tls=tls, timeout=_CONNECT_SECONDS, use_ssh_client=url.startswith("ssh://"))
    except (DockerException, ValueError) as error:
        raise _unreachable(url, error) from None
    sdk.api.timeout = _REQUEST_SECONDS
    sdk.api.send = _guarded(sdk.api.send, url)  # type: ignore[method-assign]
    return Daemon(url, sdk)


def points_at_remote() -> bool:
    """Whether `docker` is set to use another machine. No connection is made."""
    return bool(shutil.which("docker")) and not _current_endpoint()[0].startswith("unix://")


def _current_endpoint() -> tuple[str, Any]:
    if not shutil.which("docker"):
        raise QwenstackError(
            "Docker is not installed: there is no `docker` command.",
            "Install Docker Engine with the Compose plugin: https://docs.docker.com/engine/install/",
            code="docker-missing",
        )
    answer = subprocess.run(["docker", "context", "inspect"], capture_output=True, text=True, check=False)
    try:
        context = json.loads(answer.stdout)[0]
        url = context["Endpoints"]["docker"]["Host"]
    except (ValueError, LookupError, TypeError):
        raise QwenstackError(
            "Docker cannot tell which daemon to use.",
            "Check DOCKER_HOST and DOCKER_CONTEXT, and pick one from `docker context ls`.",
            evidence=answer.stderr.strip(),
            code="docker-unreachable",
        ) from None
    if not context.get("TLSMaterial"):
        return url, kwargs_from_env().get("tls", False) if os.environ.get("DOCKER_HOST") == url else False
    folder = Path(context["Storage"]["TLSPath"], "docker")
    if not folder.is_dir():
        return url, kwargs_from_env().get("tls", False)
    certificate, key, authority = (folder / f"{name}.pem" for name in ("cert", "key", "ca"))
    return url, TLSConfig(
        client_cert=(str(certificate), str(key)) if key.exists() else None,
        ca_cert=str(authority) if authority.exists() else None,
        verify=not context["Endpoints"]["docker"].get("SkipTLSVerify"),
    )


def _guarded(send: Callable[..., requests.Response], url: str) -> Callable[..., requests.Response]:
    def guarded_send(*arguments: Any, **options: Any) -> requests.Response:
        try:
            return send(*arguments, **options)
        except _BROKEN_CONNECTION as error:
            raise _unreachable(url, error) from None

    return guarded_send


def _unreachable(url: str, error: Exception) -> QwenstackError:
    if "Permission denied" in str(error) and url.startswith("unix://"):
        return QwenstackError(
            f"You have no permission to use Docker's socket, {url}.",
            "Join the docker group, then log in again: sudo usermod -aG docker $USER",
            code="docker-socket-permission",
        )
    if url.startswith("unix://"):
        fix = "Start it (sudo systemctl start docker, or Docker Desktop), then try again."
    else:
        fix = "Check the address, and that `docker version` works there without asking for a password."
    return QwenstackError(f"The Docker daemon at {url} does not answer.", fix, code="docker-unreachable")
