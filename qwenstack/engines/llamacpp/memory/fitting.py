"""Where the weights end up: as the recipe places them, or as llama.cpp's own fitting would."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qwenstack.engines.devices import capacity_of, in_use_on
from qwenstack.engines.llamacpp.memory.allocation import Allocation
from qwenstack.engines.llamacpp.memory.placement import RAM, Placement, moved_by, split_layers
from qwenstack.engines.llamacpp.settings import CONTEXT_STEP, DEFAULT_FIT_CONTEXT, LlamaSettings
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import Gpu, Host
from qwenstack.facts.models.shape import Model
from qwenstack.search import first_true, last_true


@dataclass(frozen=True)
class Layout:
    allocation: Allocation
    placement: Placement
    is_fitted: bool = False
    """Whether llama.cpp's own fitting gave something up to reach it."""
    misses_target: bool = False
    """Whether that fitting finds no room for even one layer, and so would run the model on the CPU."""


def gpus_in_use(situation: Situation[LlamaSettings]) -> tuple[Gpu, ...]:
    gpus, settings = situation.gpus, situation.settings
    if named := settings.devices:
        numbers = [int(found[1]) for name in named if (found := re.fullmatch(r"(?:CUDA|Vulkan|ROCm)(\d{1,2})", name))]
        gpus = tuple(gpus[number] for number in numbers if number < len(gpus))
    main = settings.main_gpu
    return gpus[main : main + 1] or gpus[:1] if settings.split_mode == "none" else gpus


def free_memory(gpus: Sequence[Gpu], host: Host) -> list[int] | None:
    """None if a GPU's size is unknown."""
    free = [max(capacity - in_use_on(gpu, host), 1) for gpu in gpus if (capacity := capacity_of(gpu, host))]
    return free if len(free) == len(gpus) else None


def layout_of(settings: LlamaSettings, model: Model, gpus: Sequence[Gpu], host: Host) -> Layout:
    if settings.lazy_mode == "auto" and any(gpu.shares_ram for gpu in gpus):
        settings = replace(settings, lazy_mode="off")  # for such a GPU, llama.cpp maps nothing unless it is told to
    allocation = Allocation(model, settings.for_model(model.shape), len(gpus))
    free = free_memory(gpus, host)
    layout = Layout(allocation, _as_written(allocation, free or [1] * len(gpus)))
    sizes = dict(enumerate(free or [])) if gpus else {RAM: host.ram_total} if host.ram_total else {}
    targets = settings.fit_targets(len(sizes))
    rooms = {device: size - target for (device, size), target in zip(sizes.items(), targets, strict=True)}
    if settings.sizes_context and not _is_within(layout, rooms):
        layout = _shortened(layout, rooms)
    if gpus and settings.places_weights(several_gpus=len(gpus) > 1) and not _is_within(layout, rooms):
        layout = _offloaded(layout, rooms)
    return layout


def _as_written(allocation: Allocation, free: list[int]) -> Placement:
    settings, tensors = allocation.settings, allocation.tensors
    given = [*settings.tensor_split, *[0.0] * len(free)][: len(free)]
    count = len(tensors.layers)
    unasked = [1] * len(free) if settings.split_mode == "tensor" else free
    shares = tuple(given if any(given) else unasked)
    layers = split_layers(count, count if settings.gpu_layers is None else settings.gpu_layers, shares)
    return Placement(layers, moved_by(settings, tensors, len(free)), shares)


def _is_within(layout: Layout, rooms: dict[int, int]) -> bool:
    used = layout.allocation.at_start(layout.placement)
    return all(used[device] <= room for device, room in rooms.items())


def _shortened(layout: Layout, rooms: dict[int, int]) -> Layout:
    old = layout.allocation

    def with_context(context: int) -> Layout:
        settings = replace(old.settings, context=context)
        return Layout(Allocation(old.model, settings, old.gpu_count), layout.placement, is_fitted=True)

    floor = (old.settings.fit_context or DEFAULT_FIT_CONTEXT) * old.settings.streams
    floor = min(max(floor, CONTEXT_STEP), old.settings.context)
    contexts = range(floor, old.settings.context + 1, CONTEXT_STEP)
    return with_context(last_true(contexts, lambda context: _is_within(with_context(context), rooms)) or floor)


def _offloaded(layout: Layout, rooms: dict[int, int]) -> Layout:
    """Experts go to RAM first, tensor by tensor, and then whole layers."""
    allocation = layout.allocation
    experts = [name for names in allocation.tensors.experts for name in names]
    count = len(allocation.tensors.layers)

    def after(steps: int) -> Layout:
        on_gpus = count - max(steps - len(experts), 0)
        placement = Placement(split_layers(count, on_gpus, [1]), dict.fromkeys(experts[:steps], RAM))
        shares = allocation.balanced(placement, list(rooms.values())) if len(rooms) > 1 else [1]
        placement = replace(placement, layers=split_layers(count, on_gpus, shares), shares=tuple(shares))
        return Layout(allocation, placement, is_fitted=True)

    most = len(experts) + count
    steps = first_true(range(most), lambda steps: _is_within(after(steps), rooms))
    return replace(after(most - 1), misses_target=True) if steps is None else after(steps)


def best_split(layout: Layout, gpus: Sequence[Gpu], host: Host) -> list[int] | None:
    """A `tensor_split`, in layers, for several GPUs of known size."""
    free = free_memory(gpus, host)
    if not free or len(free) < 2 or not layout.placement.gpu_layers:
        return None
    return layout.allocation.balanced(layout.placement, free)
