"""How a stack is reached: its published port, its networks, and the labels that a reverse proxy reads.

All three belong to the container that takes requests, which is the proxy add-on if there is one.
"""

from typing import Any

from qwenstack.compose import names
from qwenstack.compose.document import Noted, literal
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Recipe

_NOT_JOINABLE = {"default", "bridge", "host", "none"}


def check_front(recipe: Recipe) -> None:
    if recipe.cluster and (recipe.networks or not recipe.publish):
        raise InputError(
            "A cluster runs on the host's network, so `networks` and `publish: false` cannot apply.",
            "Leave them out. `bind` chooses the address that node 0 listens on.",
        )
    if refused := sorted(_NOT_JOINABLE.intersection(recipe.networks)):
        raise InputError(
            f"`networks` cannot hold {refused[0]}: a stack joins its project's default network, and those you made.",
            "Leave it out, or give a name that `docker network create` or another Compose project made.",
        )


def published_port(recipe: Recipe, target: int) -> Noted | None:
    """The stack's public port, leading to `target` in a container."""
    if not recipe.publish:
        return None
    bind = f"[{recipe.bind}]" if ":" in recipe.bind else recipe.bind
    mapping = f"${{{names.BIND_VARIABLE}:-{bind}}}:${{{names.PORT_VARIABLE}:-{recipe.port}}}:{target}"
    return Noted([mapping], "Published ports bypass ufw.")


def own_labels(recipe: Recipe, role: str) -> dict[str, str]:
    return {name: literal(value) for name, value in recipe.labels.items()} if _is_front(recipe, role) else {}


def outside_networks(recipe: Recipe, role: str) -> list[str]:
    return list(dict.fromkeys(recipe.networks)) if _is_front(recipe, role) else []


def engine_host(recipe: Recipe) -> str:
    """What add-ons call the engine. On a shared network, its service's name may be another stack's too."""
    is_shared = outside_networks(recipe, names.PROXY_SERVICE)
    return f"{recipe.name[:56]}-engine" if is_shared else recipe.service


def engine_networks(recipe: Recipe) -> dict[str, Any]:
    aliases = [recipe.name] if engine_host(recipe) == recipe.service else [recipe.name, engine_host(recipe)]
    outside = {network: {"aliases": [recipe.name]} for network in outside_networks(recipe, names.ENGINE_SERVICE)}
    return {"default": {"aliases": aliases}} | outside


def declared_networks(recipe: Recipe) -> dict[str, Any]:
    return {network: {"name": network, "external": True} for network in recipe.networks}


def _is_front(recipe: Recipe, role: str) -> bool:
    return role == (names.PROXY_SERVICE if "proxy" in recipe.addons else names.ENGINE_SERVICE)
