"""What a stack without a key risks beyond this machine."""

import ipaddress

from qwenstack.findings import Finding
from qwenstack.recipe.nodes import is_worker
from qwenstack.recipe.schema import Recipe


def exposure(recipe: Recipe) -> list[Finding]:
    if recipe.require_api_key is not False or is_worker(recipe):
        return []
    if recipe.publish and not ipaddress.ip_address(recipe.bind).is_loopback:
        cause = f"The port is open on {recipe.bind} without an API key, and Docker's published ports bypass ufw."
        fix = "Add --set require_api_key=true, and `up` makes a key. Or --set bind=127.0.0.1."
    elif recipe.labels and recipe.networks:
        cause = f"A reverse proxy on the network {recipe.networks[0]} may open the stack, and it has no API key."
        fix = "Add --set require_api_key=true, unless the proxy asks for a login itself."
    else:
        return []
    return [Finding("warning", cause, fix, code="open-without-key")]
