"""Whether the machines are joined as the recipe says. It takes a shell on each, and no image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from itertools import permutations

from qwenstack.compose.firewall import store_port
from qwenstack.errors import HostError
from qwenstack.findings import Finding
from qwenstack.plain import parse_json
from qwenstack.progress import Report
from qwenstack.recipe.schema import Cluster, Recipe
from qwenstack.runtime.machine import Machine, machine_of
from qwenstack.runtime.ports import BRIDGES, host_addresses
from qwenstack.stack.cluster.nodes import Node

_KNOCK_SECONDS = 3
# The nodes pick their ports at random, so any one stands for them. Nothing has to listen on it.
_ANY_PORT = "29599"


@dataclass(frozen=True)
class Interface:
    addresses: list[IPv4Interface | IPv6Interface]
    is_up: bool
    mtu: int


Interfaces = Mapping[str, Interface]


def check_link(cluster: Cluster, nodes: Sequence[Node], report: Report) -> None:
    """Raise unless each machine has its address on the link, and reaches every other's."""
    machines = {node: machine for node in nodes if (machine := machine_of(node.connect()))}
    seen = {node: interfaces_in(machine.run(["ip", "-json", "address"]).stdout) for node, machine in machines.items()}
    if blind := [node for node in nodes if not seen.get(node)]:
        report(str(Finding("warning", f"The link was not checked, as `ip address` cannot be run on {blind[0]}.")))
        return
    if faults := link_faults(cluster, seen):
        raise HostError.from_findings(faults)
    if len(mtus := {interfaces[cluster.interface].mtu for interfaces in seen.values()}) > 1:
        cause = f"The link's MTU differs between the machines ({min(mtus)} and {max(mtus)}), which can stall them."
        report(str(Finding("warning", cause, f"On each: sudo ip link set {cluster.interface} mtu {max(mtus)}")))
    for node, other in permutations(nodes, 2):
        address = cluster.addresses[other.number]
        # A refusal is an answer from that machine. A firewall or a loose cable gives none.
        if (heard := _knock(machines[node], address, _ANY_PORT)) and "Connection refused" not in heard:
            raise HostError(
                f"{node.title} cannot reach {other} at {address}.",
                f"Check the cable, and that the firewall of {other} lets its peer in: "
                f"sudo ufw allow in on {cluster.interface} from {cluster.addresses[node.number]}",
                evidence=heard,
                code="link-blocked",
            )


def interfaces_in(listed: str) -> Interfaces:
    """From what `ip -json address` prints."""
    return {
        link["ifname"]: Interface(
            [ip_interface((a["local"], a["prefixlen"])) for a in link["addr_info"] if a.get("scope") == "global"],
            "LOWER_UP" in link["flags"],
            link["mtu"],
        )
        for link in parse_json(listed) or []
    }


def link_faults(cluster: Cluster, seen: Mapping[Node, Interfaces]) -> list[Finding]:
    faults = []
    for node, interfaces in seen.items():
        address, link = cluster.addresses[node.number], interfaces.get(cluster.interface)
        if link and not link.is_up:
            cause = f"{cluster.interface} is down on {node}."
        elif not link or address not in [str(each.ip) for each in link.addresses]:
            cause = f"{node.title} does not have the address {address} on {cluster.interface}."
        else:
            continue
        faults.append(cause)
    if not faults:
        return []
    fix = "Join the machines with a cable, and give its interface an address on each. It needs one name on all."
    if shared := _shared_networks(list(seen.values())):
        fix = "\n".join([f"{fix}\nThey share these networks now. If one is the link, add its line:", *shared])
    return [Finding("error", " ".join(faults), fix, code="link-wrong")]


def _shared_networks(machines: Sequence[Interfaces]) -> list[str]:
    """The settings for each network that every machine has on an interface of the same name."""
    settings = []
    for name, first in machines[0].items():
        links = [link for interfaces in machines if (link := interfaces.get(name)) and link.is_up]
        for network in [] if name.startswith(BRIDGES) else dict.fromkeys(own.network for own in first.addresses):
            on_it = [next((str(a.ip) for a in link.addresses if a.network == network), "") for link in links]
            if all(on_it) and len(set(on_it)) == len(machines):
                settings.append(f"  --set cluster.interface={name} --set cluster.addresses={','.join(on_it)}")
    return settings


def open_beyond_the_link(recipe: Recipe, nodes: Sequence[Node]) -> list[Finding]:
    """Try node 0's store from node 1 at the addresses that are not the link's, which a firewall should have closed."""
    assert recipe.cluster
    port, outsider = store_port(recipe), machine_of(nodes[1].connect())
    others = [each for each in host_addresses(nodes[0].connect(), "0.0.0.0") if each not in recipe.cluster.addresses]
    if not (reached := [f"{each}:{port}" for each in others if outsider and not _knock(outsider, each, port)]):
        return []
    cause = f"{nodes[1].title} reaches PyTorch's store at {' and '.join(reached)}, which is not on the link."
    fix = f"Others may reach it too, and it asks for no key. On {nodes[0]}, look at: sudo ufw status verbose"
    return [Finding("warning", cause, fix, code="firewall-open")]


def _knock(machine: Machine, address: str, port: str) -> str:
    """Why no connection came about. Empty if one did."""
    connect = ["env", "LC_ALL=C", "bash", "-c", ': <"/dev/tcp/$0/$1"', address, port]
    done = machine.run(["timeout", str(_KNOCK_SECONDS), *connect], timeout=20)
    if not done.returncode:
        return ""
    return done.stderr.strip().rpartition(": ")[2] or f"No answer in {_KNOCK_SECONDS} s"
