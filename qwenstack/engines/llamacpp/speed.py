"""What llama.cpp reads for one token, on each device that its placement uses."""

from collections.abc import Iterable, Sequence

from qwenstack.engines.decoding import Decoding, Reads, drafter_reads
from qwenstack.engines.llamacpp.memory.cache import state_bytes
from qwenstack.engines.llamacpp.memory.fitting import Layout, gpus_in_use, layout_of
from qwenstack.engines.llamacpp.memory.offloading import unmapped
from qwenstack.engines.llamacpp.memory.placement import RAM
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import Gpu
from qwenstack.facts.models.shape import Model

_CACHE_VALUE_BYTES = 2
"""A quantised cache is unpacked to 16 bits for attention, so it saves memory but no time."""
_MOST_BANDWIDTH = 3000
"""From a dense model and a mixture of experts on an H200."""
_SEQUENCE_COST = 5
"""From one report of 1, 4 and 8 requests on an RTX 4090."""


def decoding(situation: Situation[LlamaSettings], model: Model) -> Decoding:
    gpus, shape = gpus_in_use(situation), model.shape
    layout = layout_of(situation.settings, model, gpus, situation.host)
    settings, placement, tensors = layout.allocation.settings, layout.placement, layout.allocation.tensors
    output = len(tensors.layers) - 1
    side_by_side = len(gpus) > 1 and settings.split_mode == "tensor"

    def reads(layers: Iterable[int]) -> tuple[Reads, ...]:
        by_device = _reads(layout, gpus, layers)
        return _shared(by_device, gpus, placement.shares) if side_by_side else by_device

    whole = reads([*range(shape.layers), output])
    in_ram = sum(each.experts for each in whole if not each.gpu)
    return Decoding(
        whole,
        settings.draft_tokens,
        # A prediction layer is built like the model's last one.
        drafter_reads(situation.recipe, model, reads([output])) or reads([shape.layers - 1, output]),
        side_by_side,
        handovers=sum(
            device != RAM and any(placement.moved.get(name) == RAM for name in names)
            for device, names in zip(placement.layers, tensors.layers, strict=True)
        ),
        cached_experts=sum(layout.allocation.expert_caches(placement).values()) / in_ram if in_ram else 0,
        most_bandwidth=_MOST_BANDWIDTH,
        sequences=settings.parallel,
        sequence_cost=_SEQUENCE_COST,
        prompt_pass=settings.ubatch,
        is_mapped=bool(unmapped(settings)),
    )


def _reads(layout: Layout, gpus: Sequence[Gpu], layers: Iterable[int]) -> tuple[Reads, ...]:
    allocation, placement = layout.allocation, layout.placement
    shape, tensors = allocation.model.shape, allocation.tensors
    reads = {RAM: Reads(None)} | {number: Reads(gpu) for number, gpu in enumerate(gpus)}
    for layer in layers:
        device = placement.layers[layer]
        for name, size in tensors.layers[layer].items():
            if name in tensors.experts[layer]:
                reads[placement.moved.get(name, device)].experts += size
            else:
                reads[placement.moved.get(name, device)].weights += size
        memory = reads[device if allocation.settings.offloads_cache else RAM]
        if layer >= shape.layers:
            reads[device].weights += tensors.tied_output
        elif heads := shape.kv_heads[layer]:
            memory.cache += heads * (shape.key_size + shape.value_size) * _CACHE_VALUE_BYTES
        else:
            memory.state += 2 * state_bytes(shape)  # read, and written back
    return tuple(each for each in reads.values() if each != Reads(each.gpu))


def _shared(reads: Sequence[Reads], gpus: Sequence[Gpu], shares: Sequence[float]) -> tuple[Reads, ...]:
    """The tensor split gives every GPU its share of each tensor."""
    on_gpus = [each for each in reads if each.gpu]
    whole = Reads(
        None, *(sum(getattr(each, part) for each in on_gpus) for part in ("weights", "experts", "state", "cache"))
    )
    parts = (whole.part(gpu, share / sum(shares)) for gpu, share in zip(gpus, shares, strict=True))
    return (*parts, *(each for each in reads if not each.gpu))
