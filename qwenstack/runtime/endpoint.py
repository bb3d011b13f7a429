"""A way to a stack's HTTP port from here, wherever its Docker host is."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qwenstack.compose.names import PROXY_PORT
from qwenstack.errors import QwenstackError
from qwenstack.runtime.relay import relayed

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon
    from qwenstack.runtime.stacks import Stack

# Both engines' images have bash, and little else in common that could carry a connection.
_RELAY = 'exec 3<>"/dev/tcp/$0/$1" || exit; cat <&3 & cat <&0 >&3 & wait -n; kill $(jobs -p)'


@dataclass(frozen=True)
class Endpoint:
    url: str
    """The server's root, without /v1."""
    model: str
    api_key: str | None = field(default=None, repr=False)
    health_path: str = "/health"
    task: str = "chat"


@contextmanager
def open_endpoint(daemon: "Daemon", stack: "Stack") -> Iterator[Endpoint]:
    """Connections to a stack on another host's loopback, or with no published port, are relayed through Docker.

    So are those to one with HTTPS, whose certificate may be for a name that does not lead there from here.
    """
    if not stack.container_port:
        raise QwenstackError(f"{stack.name} serves no HTTP on this host.", "Use the cluster's node 0.")
    if daemon.is_local and stack.port and not stack.https_proxy_id:
        yield Endpoint(stack.url, stack.model, stack.api_key, stack.health_path, stack.task)
        return
    address = stack.bind if stack.on_host_network and stack.bind not in {"0.0.0.0", "::"} else "127.0.0.1"
    container, port = stack.container_id, stack.container_port
    if proxy := stack.https_proxy_id or stack.guard_id:
        container, port = proxy, PROXY_PORT
    command = ["docker", "exec", "-i", container, "bash", "-c", _RELAY, address, str(port)]

    listener = socket.create_server(("127.0.0.1", 0))
    with relayed(listener, command, daemon.environment):
        yield Endpoint(
            f"http://127.0.0.1:{listener.getsockname()[1]}", stack.model, stack.api_key, stack.health_path, stack.task
        )
