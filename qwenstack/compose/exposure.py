"""What a stack's open port risks."""

import ipaddress
import os

from qwenstack.engines import engine_for
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE


def exposure(recipe: Recipe) -> list[Finding]:
    """What opening the recipe's port risks, given the key in this environment."""
    is_open = recipe.publish and not ipaddress.ip_address(recipe.bind).is_loopback
    if not is_open and not (recipe.labels and recipe.networks):
        return []
    if not (recipe.require_api_key or (recipe.require_api_key is None and os.environ.get(API_KEY_VARIABLE))):
        if not is_open:
            cause = f"A reverse proxy on the network {recipe.networks[0]} may open the stack, and it has no API key."
            fix = "Add --set require_api_key=true, unless the proxy asks for a login itself."
            return [Finding("warning", cause, fix, code="open-without-key")]
        return [
            Finding(
                "warning",
                f"The port is open on {recipe.bind} without an API key, and Docker's published ports bypass ufw.",
                "Add --set require_api_key=true, and `up` makes a key. Or --set bind=127.0.0.1.",
                code="open-without-key",
            )
        ]
    engine = engine_for(recipe)
    if engine.open_route and "proxy" not in recipe.addons:
        cause = f"{engine.title}'s API key does not guard {engine.open_route}, which runs inference too."
        return [Finding("warning", cause, "Add --with proxy.", code="open-invocations")]
    return []
