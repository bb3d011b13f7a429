"""Who can reach a running stack, going by what Docker and the server really do."""

import ipaddress

from qwenstack.compose import names
from qwenstack.facts.ports import PublishedPort
from qwenstack.findings import Finding
from qwenstack.preparing.remembered import as_source
from qwenstack.runtime.answers import routes_without_key
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.stacks import Stack, containers_of
from qwenstack.state.stacks import readable_last_good


def published_ports(daemon: Daemon, name: str) -> list[PublishedPort]:
    """Those of all the stack's containers, whether its file, a variable or an override asked for them."""
    ports = {
        PublishedPort(found["Labels"].get(names.SERVICE_LABEL, ""), port.get("IP") or "0.0.0.0", port["PublicPort"])
        for found in containers_of(daemon, name)
        for port in found["Ports"] or []
        if port.get("PublicPort")
    }
    return sorted(ports)


def open_doors(daemon: Daemon, stack: Stack) -> list[Finding]:
    """An error if a stack that should have a key serves without, and a warning if one that needs none is public."""
    if not (stack.is_running and stack.container_port):
        return []
    if stack.api_key:
        with open_endpoint(daemon, stack) as endpoint:
            routes = routes_without_key(endpoint)
        return [_is_open(stack, f"answers {' and '.join(routes)} without its API key")] if routes else []
    if not _is_keyless_by_choice(daemon, stack):
        return [_is_open(stack, "has no API key, so any program or web page that reaches it can use it")]
    public = [
        port for port in published_ports(daemon, stack.name) if not ipaddress.ip_address(port.address).is_loopback
    ]
    if not public:
        return []
    cause = f"{stack.name} has no API key, and Docker publishes {', '.join(map(str, public))}, which bypasses ufw."
    fix = f"qwenstack key {stack.name} --rotate gives it one."
    return [Finding("warning", cause, fix, code="open-without-key")]


def _is_keyless_by_choice(daemon: Daemon, stack: Stack) -> bool:
    good = readable_last_good(daemon.key, stack.name)
    if good and good.container_id in {stack.container_id, ""}:
        return good.recipe.require_api_key is False
    return names.NO_KEY_LABEL in daemon.sdk.api.inspect_container(stack.container_id)["Config"]["Labels"]


def _is_open(stack: Stack, what: str) -> Finding:
    start = "Render its file again and start that." if stack.is_guest else f"qwenstack up {as_source(stack.name)}"
    fix = f"{start}\nAn override must leave the key's variable and flag alone."
    return Finding("error", f"{stack.name} {what}.", fix, code="open")
