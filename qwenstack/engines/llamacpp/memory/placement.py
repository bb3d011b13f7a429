"""Which device each layer and each tensor goes to. GPUs count from 0, in the engine's order."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.facts.models.shape import Model

RAM = -1
EMBEDDING = "token_embd.weight"

_LAYER = re.compile(r"blk\.(\d{1,9})\.")
_DENSE_FEED_FORWARD = re.compile(r"\.ffn_(?:up|down|gate)\.")
_EXPERTS = re.compile(r"\.ffn_(?:up|down|gate|gate_up)_(?:ch)?exps")


@dataclass(frozen=True)
class Placement:
    layers: tuple[int, ...]
    """The device of each layer, and last that of the output layer."""
    moved: Mapping[str, int] = field(default_factory=dict)
    """Tensors that go elsewhere than their layer."""
    shares: tuple[float, ...] = (1,)
    """The split that gave the GPUs their layers."""

    @property
    def gpu_layers(self) -> int:
        return sum(device != RAM for device in self.layers)


class Tensors:
    """The tensors that get loaded, grouped as llama.cpp places them."""

    def __init__(self, model: Model, with_drafts: bool) -> None:
        shape = model.shape
        self.inputs: dict[str, int] = {}
        self.layers: list[dict[str, int]] = [{} for _ in range(shape.layers + shape.draft_layers + 1)]
        loaded = shape.layers + (shape.draft_layers if with_drafts else 0)
        for name, size in model.tensors.items():
            if not (layer := _LAYER.match(name)):
                (self.layers[-1] if name.startswith("output") else self.inputs)[name] = size
            elif int(layer[1]) < loaded:
                self.layers[int(layer[1])][name] = size
        self.experts = [[name for name in tensors if _EXPERTS.search(name)] for tensors in self.layers]
        self.tied_output = self.inputs.get(EMBEDDING, 0) if shape.tied else 0
        """A GPU needs its own copy of an embedding that is the output layer too."""

    def experts_in_ram(self, layers: int) -> dict[str, int]:
        return {name: RAM for names in self.experts[:layers] for name in names}


@lru_cache(maxsize=16)
def tensors_of(model: Model, with_drafts: bool) -> Tensors:
    """A search sizes the same model hundreds of times."""
    return Tensors(model, with_drafts)


def moved_by(settings: LlamaSettings, tensors: Tensors, gpu_count: int) -> dict[str, int]:
    """What --n-cpu-moe, --n-cpu-ffn and --override-tensor move. Of several patterns, the first that matches counts."""
    moved = tensors.experts_in_ram(settings.cpu_experts)
    for layer in tensors.layers[: settings.cpu_feed_forward]:
        moved |= dict.fromkeys(filter(_DENSE_FEED_FORWARD.search, layer), RAM)
    for rule in reversed(settings.tensor_overrides):
        names = [name for group in (tensors.inputs, *tensors.layers) for name in group]
        pattern, _, target = rule.rpartition("=")
        gpu = re.fullmatch(r"(?:CUDA|Vulkan|ROCm)(\d{1,2})", target)
        try:
            matching = filter(re.compile(pattern).search, names)
        except (re.error, RecursionError, OverflowError):  # llama.cpp says what is wrong with it
            continue
        moved |= dict.fromkeys(matching, int(gpu[1]) if gpu and int(gpu[1]) < gpu_count else RAM)
    return moved


def split_layers(total: int, on_gpus: int, shares: Sequence[float]) -> tuple[int, ...]:
    """llama.cpp's rule: the last layers go to the GPUs, which take them in turn by number, whatever their size."""
    on_gpus = min(on_gpus, total) if any(shares) else 0
    bounds = [bound / sum(shares) for bound in accumulate(shares)] if on_gpus else []
    chosen = (min(bisect_right(bounds, layer / on_gpus), len(shares) - 1) for layer in range(on_gpus))
    return (RAM,) * (total - on_gpus) + tuple(chosen)


def balanced_counts(costs: Sequence[int], rooms: Sequence[int]) -> list[int]:
    """How many of these layers each GPU should take, so that all are left with about the same spare memory."""
    spare = (sum(rooms) - sum(costs)) / len(rooms)
    filled = [0, *accumulate(costs)]
    cuts = [0]
    for target in accumulate(room - spare for room in rooms[:-1]):
        cuts.append(min((abs(filled[cut] - target), cut) for cut in range(cuts[-1], len(filled)))[1])
    return [end - start for start, end in zip(cuts, [*cuts[1:], len(costs)], strict=True)]
