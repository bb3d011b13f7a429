"""The port and address on the host, and the link between machines."""

import ipaddress
import re
from typing import Any

from qwenstack.engines.argv import Flags
from qwenstack.engines.base import Engine, Fields
from qwenstack.importing.launches import Launch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import list_of, mapping_of, text_of
from qwenstack.importing.unknown import is_unknown

_EVERYWHERE = {"", "0.0.0.0", "::"}


def take_address(flags: Flags, launch: Launch, engine: Engine, reading: Reading) -> Fields:
    """Moves --host and --port out of the flags. In a container, the published port is the one that counts."""
    port = str(flags.pop("port", engine.port))
    host = str(flags.pop("host", "" if engine.argparse else "127.0.0.1"))
    service = launch.service
    if service is not None and service.get("network_mode") != "host":
        published = sorted(map(_published, list_of(service.get("ports"))), key=lambda entry: entry[2] != port)
        host, outer, _ = published[0] if published else ("127.0.0.1", "", "")
        if is_unknown(outer):
            reading.note_unknown("the published port", outer)
        port = outer if outer.isdecimal() else port
        if others := [entry[1] or entry[2] for entry in published[1:]]:
            reading.note(f"Left out the other published ports: {', '.join(others)}.")
    if _is_address(host) and host not in _EVERYWHERE:
        return {"port": port} | ({} if host == "127.0.0.1" else {"bind": host})
    if host != "localhost":
        reading.note(
            "The port was open to the network; the recipe opens it to this machine only.",
            "To open it again, add `bind: 0.0.0.0` and `require_api_key: true`.",
            severity="info",
            code="bound-to-loopback",
        )
    return {"port": port}


def take_cluster(flags: Flags, env: dict[str, str], reading: Reading) -> Fields:
    """Moves vLLM's flags for several machines into `cluster`, which brings the host network that they need."""
    nodes, node, head = (str(flags.get(name, "0")) for name in ("nnodes", "node-rank", "master-addr"))
    if not re.fullmatch(r"[2-9]", nodes):
        return {}
    if not (interface := env.get("NCCL_SOCKET_IFNAME")) or not _is_address(head) or not node.isdecimal():
        reading.note("This is one of several machines, and its link could not be read.", "Start from gb10-pair.")
        return {}
    own = env.pop("VLLM_HOST_IP", head)
    addresses = [own if str(number) == node else head for number in range(int(nodes))]
    if len(set(addresses)) < len(addresses):
        reading.note("The file does not give every machine's address.", "Correct the list in cluster.addresses.")
    for name in ("nnodes", "node-rank", "master-addr", "headless"):
        flags.pop(name, None)
    if flags.setdefault("tensor-parallel-size", "1") == nodes:
        del flags["tensor-parallel-size"]
    return {"cluster": {"addresses": addresses, "interface": interface, "node": int(node[:9])}}


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _published(entry: Any) -> tuple[str, str, str]:
    """The host's address and port, and the container's port."""
    if long := mapping_of(entry):
        return text_of(long.get("host_ip")), text_of(long.get("published")), text_of(long.get("target"))
    host, outer, inner = ["", "", *text_of(entry).partition("/")[0].rsplit(":", 2)][-3:]
    return host.strip("[]"), outer, inner
