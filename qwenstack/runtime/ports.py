"""Whether a port is free on the Docker host."""

import errno
import socket
from collections.abc import Collection
from typing import TYPE_CHECKING

from qwenstack.compose.names import STACK_LABEL
from qwenstack.findings import Finding

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon

_EVERYWHERE = {"", "0.0.0.0", "::"}


def port_problem(
    daemon: "Daemon | None", bind: str, port: int, stack: str, leaving: Collection[str] = ()
) -> Finding | None:
    """Why `stack` could not open this port. Its own hold on it is no obstacle, nor is a `leaving` stack's."""
    for container in daemon.sdk.api.containers() if daemon else []:
        owner = (container["Labels"] or {}).get(STACK_LABEL)
        if owner in {stack, *leaving} and "host" in (container["NetworkSettings"]["Networks"] or ()):
            return None
        for published in container["Ports"] or []:
            address = published.get("IP", "")
            if published.get("PublicPort") != port or published["Type"] != "tcp":
                continue
            if owner in {stack, *leaving}:
                return None
            if address == bind or {address, bind} & _EVERYWHERE:
                if owner:
                    return _taken(
                        port, f"the stack {owner}", f"qwenstack down {owner}, `up` with --replace {owner}, or choose"
                    )
                return _taken(port, f"the container {container['Names'][0].lstrip('/')}", "Stop it, or choose")
    # Other programs on a remote host show when Docker itself tries the port.
    return _bind_problem(bind, port) if daemon is None or daemon.is_local else None


def _bind_problem(bind: str, port: int) -> Finding | None:
    try:
        with socket.socket(socket.AF_INET6 if ":" in bind else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((bind, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return _taken(port, "another program", f"Find it with `ss -ltnp 'sport = {port}'`, or choose")
        if error.errno in {errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT}:
            fix = "--set bind=127.0.0.1, or an address from `ip address`."
            return Finding("error", f"{bind} is not an address of this machine.", fix, code="bad-bind")
    return None


def _taken(port: int, holder: str, advice: str) -> Finding:
    fix = f"{advice} another port: --set port={port + 1 if port < 65535 else port - 1}"
    return Finding("error", f"Port {port} is already in use by {holder}.", fix, code="port-in-use")
