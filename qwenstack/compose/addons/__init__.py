"""Services that run beside the engine: a chat page, monitoring, a proxy, an embedder and a reranker."""

import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any, get_args

from qwenstack.compose.addons import encoders, monitoring, proxy, webui
from qwenstack.compose.addons.sidecar import port_variable
from qwenstack.compose.front import engine_host
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Encoder, Recipe

_ADDONS = {"proxy": proxy, "webui": webui, "monitoring": monitoring}


def addon_parts(
    recipe: Recipe, engine_port: int, home: str | None = None, relative: Mapping[str, str] | None = None
) -> list[dict[str, dict[str, Any]]]:
    """Each service's entries in the file's `services`, `volumes` and `configs`."""
    _check(recipe)
    upstream = f"{engine_host(recipe)}:{engine_port}"
    sidecars = [sidecar for addon in _chosen(recipe) for sidecar in addon.sidecars(recipe, upstream)]
    sidecars += encoders.sidecars(recipe, home, relative or {})
    return [sidecar.entries(recipe, home, relative or {}) for sidecar in sidecars]


def addon_ports(recipe: Recipe) -> dict[str, str]:
    """The host port of each service that has a page of its own, as Compose will work it out."""
    ports = {service: port for addon in _chosen(recipe) for service, port in addon.HOST_PORTS.items()}
    return {service: os.environ.get(port_variable(service)) or str(port) for service, port in ports.items()}


def _chosen(recipe: Recipe) -> list[ModuleType]:
    return [addon for name, addon in _ADDONS.items() if name in recipe.addons]


def _check(recipe: Recipe) -> None:
    if recipe.cluster and recipe.addons:
        raise InputError(
            "Add-ons reach the engine over the stack's own network, and a cluster uses the host's instead.",
            "Leave --with out, and run those services separately against node 0's port.",
        )
    known = [service for addon in _ADDONS.values() for service in addon.IMAGES] + [*get_args(Encoder)]
    if unknown := sorted(recipe.addon_images.keys() - known):
        raise InputError(f"addon_images names no service: {unknown[0]}.", f"The services are {', '.join(known)}.")
