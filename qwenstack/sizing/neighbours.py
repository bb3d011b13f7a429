"""Counts the stacks that already run. A probe misses one that is still loading, and sees one that is about to go."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from qwenstack.engines.plan import ModelSource, plan
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.facts.memory import Device
from qwenstack.loading import encoders_of
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.together import together


def beside(
    host: Host,
    staying: Iterable[Recipe],
    leaving: Iterable[Recipe | None],
    models: ModelSource,
    asleep: Iterable[Recipe] = (),
) -> Host:
    """The host as a new stack will find it. None stands for a leaving stack whose recipe is not known.

    The stacks that are `asleep` stay too, but no probe sees what they take when they wake.
    """
    empty = host.emptied()
    kept = [device for recipe in staying for device in devices_of(recipe, empty, models) or ()]
    owed = [device for recipe in asleep for device in devices_of(recipe, empty, models) or ()]
    freed = [devices_of(recipe, empty, models) if recipe else None for recipe in leaving]

    def in_use(measured: int, index: int | None) -> int:
        def on(devices: Iterable[Device]) -> list[Device]:
            return [device for device in devices if (device.is_ram if index is None else device.gpu_index == index)]

        def loaded(devices: Iterable[Device]) -> int:
            return sum(device.usage.total - device.usage.prompt_cache for device in on(devices))

        # Memory that cannot be told from the leaving stack's is given the benefit of the doubt.
        left = measured - sum(measured if each is None else sum(d.usage.total for d in on(each)) for each in freed)
        return max(left, loaded(kept)) + loaded(owed)

    gpus = (
        gpu if gpu.shares_ram else replace(gpu, memory_used=in_use(gpu.memory_used or 0, gpu.index))
        for gpu in host.gpus
    )
    available = host.ram_total and max(host.ram_total - in_use(host.ram_used, None), 0)
    return replace(host, gpus=tuple(gpus), ram_available=available)


def beside_its_encoders(recipe: Recipe, host: Host, models: ModelSource) -> Host:
    """The host with the memory gone that the recipe's embedder and reranker will take."""
    encoders = encoders_of(recipe).values()
    return beside(host, [], [], models, asleep=encoders) if encoders else host


def devices_of(recipe: Recipe, host: Host, models: ModelSource) -> tuple[Device, ...] | None:
    with suppress(QwenstackError):
        if recipe.more_models:
            return together(recipe, host, models).devices(recipe.loaded_models or 1)
        devices = plan(recipe, host, models).devices
        return devices[: len(devices) // len(recipe.cluster.addresses)] if recipe.cluster else devices
    return None
