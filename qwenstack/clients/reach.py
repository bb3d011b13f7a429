"""How a client gets to the stack from where it runs."""

import getpass
import ipaddress
import shlex
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from qwenstack.clients.target import ServedStack


@dataclass(frozen=True)
class Route:
    url: str
    """Without /v1."""
    setup: str = ""
    """The command that makes the URL work."""


def routes(target: ServedStack, docker_url: str | None) -> dict[str, Route]:
    """By the client's place. `docker_url` is that of a remote daemon, and None for this machine's."""
    container = Route(target.inner_url, f"docker network connect {target.network} CONTAINER")
    if target.port is None:
        return {"container": container}
    address = ipaddress.ip_address(target.bind or "0.0.0.0")
    local = _bracketed({4: "127.0.0.1", 6: "::1"}[address.version] if address.is_unspecified else str(address))
    daemon = urlsplit(docker_url or "")
    host = daemon.hostname or socket.gethostname()
    if address.is_loopback:
        user = daemon.username if docker_url else getpass.getuser()
        ssh_port = ["-p", str(daemon.port)] if daemon.scheme == "ssh" and daemon.port else []
        tunnel = [
            "ssh",
            "-N",
            "-L",
            f"{target.port}:{local}:{target.port}",
            *ssh_port,
            f"{user}@{host}" if user else host,
        ]
        remote = Route(f"{target.scheme}://127.0.0.1:{target.port}", shlex.join(tunnel))
    else:
        remote = Route(f"{target.scheme}://{_bracketed(host) if address.is_unspecified else local}:{target.port}")
    on_host = f"{target.scheme}://{local}:{target.port}"
    if target.on_host_network:
        container = Route(on_host, "docker run --network host ...")
    return {"here": remote if docker_url else Route(on_host), "container": container, "remote": remote}


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
