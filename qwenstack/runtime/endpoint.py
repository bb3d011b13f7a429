"""A way to a stack's HTTP port from here, wherever its Docker host is."""

import socket
import socketserver
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from qwenstack.errors import QwenstackError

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


@contextmanager
def open_endpoint(daemon: "Daemon", stack: "Stack") -> Iterator[Endpoint]:
    """A remote stack listens on its own host's loopback, so connections to it are relayed through Docker."""
    if not stack.port or not stack.container_port:
        raise QwenstackError(f"{stack.name} serves no HTTP on this host.", "Use the cluster's node 0.")
    if daemon.is_local:
        yield Endpoint(stack.url, stack.model, stack.api_key)
        return
    relays: list[subprocess.Popen[bytes]] = []
    address = stack.bind if stack.on_host_network and stack.bind not in {"0.0.0.0", "::"} else "127.0.0.1"
    command = ["docker", "exec", "-i", stack.container_id, "bash", "-c", _RELAY, address, str(stack.container_port)]

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            relay = subprocess.Popen(command, stdin=self.request, stdout=self.request, stderr=subprocess.DEVNULL)
            relays.append(relay)
            relay.wait()
            relays.remove(relay)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay, bind_and_activate=False) as server:
        server.daemon_threads = True
        server.request_queue_size = 256
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Endpoint(f"http://127.0.0.1:{server.server_address[1]}", stack.model, stack.api_key)
        finally:
            server.shutdown()
            for relay in list(relays):
                with suppress(OSError):
                    relay.terminate()
