"""The stack's own certificate authority: the names that it certifies, and the file with which clients trust it."""

import re
import socket

from qwenstack.compose import names
from qwenstack.errors import QwenstackError
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.archives import read_file
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.ports import host_addresses
from qwenstack.runtime.stacks import Stack, environment_of, find_stack


def host_name_variables(recipe: Recipe, daemon: Daemon) -> dict[str, str]:
    """Tell the proxy what other machines call this host, which a container cannot find out."""
    if not recipe.uses_https or recipe.https_certificate:
        return {}
    own = socket.gethostname() if daemon.is_local else str(daemon.sdk.info().get("Name", ""))
    found = [own, f"{own.partition('.')[0]}.local", *([] if daemon.is_local else [daemon.host_name])]
    found += sorted(host_addresses(daemon, recipe.bind))
    usable = [name for name in dict.fromkeys(found) if re.fullmatch(r"[\w:][\w.:-]*", name, re.ASCII)]
    return {names.HOST_NAMES_VARIABLE: ",".join(usable)}


def authority_of(daemon: Daemon, stack: Stack) -> str | None:
    """Its certificate in PEM form. None for a stack without HTTPS, or with the user's own certificate."""
    proxy = stack.https_proxy_id
    if not proxy or "HTTPS_NAMES" not in environment_of(daemon.sdk.api.inspect_container(proxy)):
        return None
    return (read_file(daemon, proxy, f"{names.PROXY_DATA}/authority.pem") or b"").decode() or None


def authority(stack_name: str | None) -> str:
    daemon = connect()
    stack = find_stack(daemon, stack_name)
    if found := authority_of(daemon, stack):
        return found
    fix = f"It needs none with a certificate of your own. Otherwise: qwenstack up {stack.name} --set https=true"
    raise QwenstackError(f"{stack.name} has no certificate authority.", fix, code="no-authority")
