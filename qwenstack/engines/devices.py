"""Sets what an engine takes against what a host has."""

import re
from collections.abc import Sequence

from qwenstack.facts.host import GIB, MIB, Gpu, Host
from qwenstack.facts.memory import Device, Usage
from qwenstack.recipe.schema import Recipe

GPU_HEADROOM = 256 * MIB
RAM_HEADROOM = 512 * MIB
SYSTEM_RESERVE = 0.1
"""Of shared memory. When a GB10 runs out, the whole machine freezes, and no container limit prevents it."""

# An idle H200 has this much less free than its total. On smaller cards, the CUDA context's figure covers it.
_DRIVER_RESERVE = 615 * MIB
_LARGE_CARD = 60 * GIB

UNSEEN_GPU = Gpu(0, "size unknown", maker="")
"""Stands in where there is no card, to show what the recipe would take."""


def visible_gpus(recipe: Recipe, host: Host) -> tuple[Gpu, ...]:
    """In the order in which the engine numbers them."""
    gpus = host.gpus_for(recipe.container.gpus, recipe.maker)
    if (narrowed := recipe.env.get(recipe.gpu_backend.visible_variable)) is None:
        return gpus
    named = {name: gpu for position, gpu in enumerate(gpus) for name in (str(position), gpu.uuid) if name}
    return tuple(named[name] for name in narrowed.replace(" ", "").split(",") if name in named)


def capacity_of(gpu: Gpu, host: Host) -> int | None:
    if gpu.shares_ram or gpu.memory_total is None:
        return host.ram_total if gpu.shares_ram and not is_held_back(gpu, host) else gpu.memory_total
    return gpu.memory_total - (_DRIVER_RESERVE if gpu.memory_total > _LARGE_CARD and not gpu.node else 0)


def in_use_on(gpu: Gpu, host: Host) -> int:
    return host.ram_used if gpu.shares_ram and not is_held_back(gpu, host) else gpu.memory_used or 0


def is_held_back(gpu: Gpu, host: Host) -> bool:
    """Whether the kernel lends a unified GPU less RAM than the system could spare."""
    spare = (host.ram_total or 0) * (1 - SYSTEM_RESERVE) - host.ram_used
    return gpu.is_unified and (gpu.memory_total or 0) - (gpu.memory_used or 0) < spare


def devices_for(
    recipe: Recipe, host: Host, on_gpus: Sequence[tuple[Gpu, Usage]], in_ram: Usage, headroom: int = GPU_HEADROOM
) -> tuple[Device, ...]:
    if on_gpus and on_gpus[0][0].shares_ram:
        gpu, usage = on_gpus[0]
        reserve = round((host.ram_total or 0) * SYSTEM_RESERVE)
        name = f"{gpu.name}, memory shared with the system"
        if is_held_back(gpu, host):
            name, reserve = f"{gpu.name}, the RAM that the kernel lends it", headroom
        room = capacity_of(gpu, host), in_use_on(gpu, host), reserve
        return (Device(name, usage + in_ram, *room, gpu.index, is_ram=True),)
    cards = [
        Device(
            f"GPU {gpu.index} ({gpu.name})", usage, capacity_of(gpu, host), in_use_on(gpu, host), headroom, gpu.index
        )
        for gpu, usage in on_gpus
    ]
    limit = size_in_bytes(recipe.container.memory or "")
    if limit and (host.ram_total is None or limit < host.ram_total - host.ram_used - RAM_HEADROOM):
        return (*cards, Device("RAM (the container's limit)", in_ram, limit, 0, 0, is_ram=True, is_limit=True))
    return (*cards, Device("RAM", in_ram, host.ram_total, host.ram_used, RAM_HEADROOM, is_ram=True))


def size_in_bytes(size: str) -> int | None:
    """A size as Docker reads it: `100g` is 100 GiB."""
    found = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)([kmgt]?)b?", size)
    return round(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else None
