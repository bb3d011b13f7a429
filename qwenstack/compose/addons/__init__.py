"""Services that run beside the engine: a chat page, monitoring, and a proxy."""

import os
from dataclasses import dataclass
from typing import Any

from qwenstack.compose.addons import monitoring, proxy, webui
from qwenstack.compose.addons.sidecar import Sidecar, port_variable
from qwenstack.compose.front import engine_host
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Recipe

_ADDONS = {"proxy": proxy, "webui": webui, "monitoring": monitoring}


@dataclass(frozen=True)
class AddonParts:
    services: dict[str, Any]
    top_level: dict[str, Any]
    """The Compose file's `configs` and `volumes`."""


def addon_parts(recipe: Recipe, engine_port: int) -> AddonParts:
    _check(recipe)
    upstream = f"{engine_host(recipe)}:{engine_port}"
    sidecars: list[Sidecar] = [
        sidecar
        for name, addon in _ADDONS.items()
        if name in recipe.addons
        for sidecar in addon.sidecars(recipe, upstream)
    ]
    top_level = {
        "configs": {name: config for sidecar in sidecars for name, config in sidecar.configs(recipe).items()},
        "volumes": {name: volume for sidecar in sidecars for name, volume in sidecar.volumes(recipe).items()},
    }
    services = {sidecar.service_name(recipe): sidecar.service(recipe) for sidecar in sidecars}
    return AddonParts(services, {key: entries for key, entries in top_level.items() if entries})


def addon_ports(recipe: Recipe) -> dict[str, str]:
    """The host port of each service that has a page of its own, as Compose will work it out."""
    ports = {service: port for name in recipe.addons for service, port in _ADDONS[name].HOST_PORTS.items()}
    return {service: os.environ.get(port_variable(service)) or str(port) for service, port in ports.items()}


def _check(recipe: Recipe) -> None:
    if recipe.cluster and recipe.addons:
        raise InputError(
            "Add-ons reach the engine over the stack's own network, and a cluster uses the host's instead.",
            "Leave --with out, and run those services separately against node 0's port.",
        )
    known = [service for addon in _ADDONS.values() for service in addon.IMAGES]
    if unknown := sorted(recipe.addon_images.keys() - known):
        raise InputError(f"addon_images names no service: {unknown[0]}.", f"The services are {', '.join(known)}.")
