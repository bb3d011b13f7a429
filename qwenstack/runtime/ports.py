"""The Docker host's ports: whether one is free, and the addresses at which a stack's is reached."""

import errno
import socket
from collections.abc import Collection

from qwenstack.compose.names import STACK_LABEL
from qwenstack.findings import Finding
from qwenstack.plain import parse_json
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack

_EVERYWHERE = {"", "0.0.0.0", "::"}
_FAMILIES = {"0.0.0.0": {"inet"}, "::": {"inet6"}, "": {"inet", "inet6"}}
# Docker's own bridges lead to containers, and to no other machine.
BRIDGES = ("docker", "br-")


def port_problem(
    daemon: Daemon | None, bind: str, port: int, stack: str, leaving: Collection[str] = ()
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


def listening_urls(daemon: Daemon, stack: Stack) -> tuple[str, ...]:
    """`stack.url` first. Where the host's addresses cannot be listed, the wildcard stands for them."""
    if not stack.port or stack.bind not in _FAMILIES:
        return (stack.url,) if stack.url else ()
    hosts = host_addresses(daemon, stack.bind) or [stack.bind or "0.0.0.0"]
    return (stack.url, *(f"{stack.scheme}://{f'[{host}]' if ':' in host else host}:{stack.port}" for host in hosts))


def host_addresses(daemon: Daemon, bind: str) -> list[str]:
    """Those that a wildcard stands for. Empty for any other address, and where the host cannot be asked."""
    machine = machine_of(daemon) if bind in _FAMILIES else None
    return outward_addresses(machine.run(["ip", "-json", "address", "show", "up"]).stdout, bind) if machine else []


def outward_addresses(listed: str, bind: str) -> list[str]:
    """From what `ip -json address` prints."""
    return [
        address["local"]
        for link in parse_json(listed) or []
        if not link.get("ifname", "").startswith(BRIDGES) and link.get("operstate") != "DOWN"
        for address in link.get("addr_info", [])
        if address.get("scope") == "global" and address["family"] in _FAMILIES[bind] and not address.get("temporary")
    ]
