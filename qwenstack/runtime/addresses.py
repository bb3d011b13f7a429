"""The addresses at which a stack listens."""

from qwenstack.plain import parse_json
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack

_FAMILIES = {"0.0.0.0": {"inet"}, "::": {"inet6"}, "": {"inet", "inet6"}}
# Docker's own bridges lead to containers, and to no other machine.
_BRIDGES = ("docker", "br-")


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
        if not link.get("ifname", "").startswith(_BRIDGES) and link.get("operstate") != "DOWN"
        for address in link.get("addr_info", [])
        if address.get("scope") == "global" and address["family"] in _FAMILIES[bind] and not address.get("temporary")
    ]
