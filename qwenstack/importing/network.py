"""The port and address on the host."""

import ipaddress
from typing import Any

from qwenstack.engines.argv import Flags
from qwenstack.engines.values import Fields
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import list_of, mapping_of, text_of
from qwenstack.importing.unknown import is_unknown

_EVERYWHERE = {"", "0.0.0.0", "::"}


def take_address(flags: Flags, launch: FoundLaunch, reading: Reading) -> Fields:
    """Moves --host and --port out of the flags. In a container, the published port is the one that counts."""
    port = str(flags.pop("port", launch.importer.engine.dialect.port))
    host = str(flags.pop("host", launch.importer.default_host))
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
