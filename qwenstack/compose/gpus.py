"""How the engine's service gets its GPUs. What differs between machines is a variable, which `up` sets."""

from collections.abc import Sequence
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.document import Noted, literal
from qwenstack.facts.makers import FIRST_RENDER_NODE, RENDER_NODES
from qwenstack.recipe.schema import Recipe


def reservation(recipe: Recipe) -> Noted | None:
    if not recipe.uses_gpu or recipe.uses_render_nodes:
        return None
    gpus, backend = recipe.container.gpus, recipe.gpu_backend
    if recipe.uses_cdi:
        device: dict[str, Any] = {"driver": "cdi", "device_ids": cdi_names(recipe), "capabilities": ["gpu"]}
        return Noted({"devices": [device]}, "Needs a CDI spec, as in /etc/cdi.")
    which = {"count": "all"} if gpus == "all" else {"device_ids": gpus.split(",")}
    return Noted({"devices": [{"driver": backend.driver, **which, "capabilities": ["gpu"]}]}, backend.needs)


def cdi_names(recipe: Recipe) -> list[str]:
    return [f"{recipe.gpu_maker.cdi_kind}={gpu}" for gpu in recipe.container.gpus.split(",")]


def devices(recipe: Recipe) -> Sequence[Noted | str]:
    own = [literal(device) for device in recipe.container.devices]
    if not recipe.uses_render_nodes:
        return own
    gpus, backend = recipe.container.gpus, recipe.gpu_backend
    first, *others = [RENDER_NODES] if gpus == "all" else map(_render_node, dict.fromkeys(gpus.split(",")))
    further = dict.fromkeys(device for device in (*others, *backend.devices, *own) if device != first)
    return [Noted(first, backend.needs), *further]


def gpu_group(recipe: Recipe) -> Noted | None:
    if not recipe.uses_render_nodes:
        return None
    note = f"An image that does not run as root needs the nodes' group, by number: stat -c %g {RENDER_NODES}/renderD*"
    return Noted([f"${{{names.GPU_GROUP_VARIABLE}:-0}}"], note)


def _render_node(gpu: str) -> str:
    return f"${{{names.gpu_variable(gpu)}:-{RENDER_NODES}/renderD{FIRST_RENDER_NODE + int(gpu)}}}"
