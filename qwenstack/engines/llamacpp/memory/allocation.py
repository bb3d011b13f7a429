"""What llama-server allocates on each device, given its settings and a placement."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from qwenstack.engines.llamacpp.memory import drafting, scratch, sharing
from qwenstack.engines.llamacpp.memory.cache import kv_bytes_per_token, row_bytes, saved_prompt_bytes, state_bytes
from qwenstack.engines.llamacpp.memory.placement import RAM, Placement, balanced_counts, tensors_of
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.facts.host import GIB, MIB
from qwenstack.facts.memory import Usage
from qwenstack.facts.models.shape import Model

_IMAGE_BUFFERS = 512 * MIB
"""An allowance for encoding an image, which has not been measured."""
_LAZY_FROM = 4 * GIB


class Allocation:
    def __init__(self, model: Model, settings: LlamaSettings, gpu_count: int) -> None:
        self.model, self.settings, self.gpu_count = model, settings, gpu_count
        self.tensors = tensors_of(model, with_drafts=settings.loads_prediction_layer)
        shape = model.shape
        state = state_bytes(shape) * settings.parallel * (1 + settings.draft_tokens)
        # Sparse attention keeps each token's key for picking, and a pooled key beside it.
        index = row_bytes(settings.cache_types[0], 1, 2 * shape.index_size)
        self._caches = [
            Usage(kv_cache=(size + index) * settings.cells) if size else Usage(recurrent_state=state)
            for size in kv_bytes_per_token(settings, shape)
        ]
        draft = drafting.cache_bytes(shape, settings) if settings.loads_prediction_layer else 0
        self._caches += [Usage(kv_cache=draft)] * shape.draft_layers + [Usage()]
        # A drafter is counted where the output layer is, which it shares.
        if model.drafter:
            self._caches[-1] = Usage(weights=model.drafter.weights, kv_cache=model.drafter.cache(settings.cells))
        self.slices_layers = settings.split_mode == "tensor" and gpu_count > 1

    def usage(self, placement: Placement) -> dict[int, Usage]:
        """By device, once the server has been under full load."""
        usage = self._stored(placement)
        shape, settings = self.model.shape, self.settings
        if self.slices_layers:
            whole = sum((usage[gpu] for gpu in range(self.gpu_count)), Usage())
            usage.update(enumerate(sharing.sliced(whole, placement, self.tensors, max(shape.kv_heads))))
        for gpu, size in self.expert_caches(placement).items():
            usage[gpu] += Usage(weights=size, overhead=scratch.EXPERT_CACHE)
        offloads_projector = self.gpu_count and settings.offloads_projector
        if size := self.model.projector_bytes:
            usage[0 if offloads_projector else RAM] += Usage(weights=size, compute=_IMAGE_BUFFERS)
        if settings.lazy_mode == "off" or (settings.lazy_mode == "auto" and self.model.table_bytes <= _LAZY_FROM):
            usage[RAM].weights += self.model.table_bytes
        if settings.draft_tokens:
            usage[RAM] += drafting.in_ram(shape, settings, computes=placement.layers[-2] == RAM)
        for gpu in range(self.gpu_count):
            usage[gpu] += self._working_memory(gpu, placement)
        compute = scratch.input_bytes(shape, settings) if self.gpu_count else 0
        if not self.gpu_count or not settings.offloads_operations:
            on_cpu = scratch.compute_bytes(shape, settings, on_gpu=False, has_output=placement.layers[-1] == RAM)
            compute = max(compute, on_cpu)
        usage[RAM] += Usage(
            compute=compute + scratch.output_bytes(shape, settings),
            overhead=(scratch.CUDA_PROCESS + self._locked_beside(placement)) if self.gpu_count else scratch.CPU_PROCESS,
            prompt_cache=saved_prompt_bytes(settings, shape),
        )
        return usage

    def expert_caches(self, placement: Placement) -> Mapping[int, int]:
        budget = self.settings.expert_cache_mib * MIB
        return sharing.expert_caches(budget, placement, self.tensors) if budget else {}

    def at_start(self, placement: Placement) -> dict[int, int]:
        """By device, what llama.cpp's own fitting reckons with."""
        usage = self.usage(placement)
        return {
            device: replace(used, overhead=0 if device == RAM else scratch.CUDA_CONTEXT, prompt_cache=0).total
            for device, used in usage.items()
        }

    def balanced(self, placement: Placement, free: list[int]) -> list[int]:
        """The number of layers for each GPU that leaves all of them with about the same spare memory."""
        costs = [
            self._caches[layer].total + sum(size for name, size in tensors.items() if name not in placement.moved)
            for layer, tensors in enumerate(self.tensors.layers)
            if placement.layers[layer] != RAM
        ]
        last = Placement((*placement.layers[:-1], self.gpu_count - 1), placement.moved)
        rooms = [room - self._working_memory(gpu, last).total for gpu, room in enumerate(free)]
        if self.slices_layers:  # there the counts are only shares of every layer
            costs = [sum(costs) // len(costs)] * len(costs)
        return balanced_counts(costs, rooms)

    def _stored(self, placement: Placement) -> dict[int, Usage]:
        usage: dict[int, Usage] = defaultdict(Usage)
        for name, size in self.tensors.inputs.items():
            usage[placement.moved.get(name, RAM)].weights += size
        for device, tensors, cache in zip(placement.layers, self.tensors.layers, self._caches, strict=True):
            usage[device if self.settings.offloads_cache else RAM] += cache
            usage[device].weights += sum(tensors.values())
            for name in tensors.keys() & placement.moved.keys():
                usage[device].weights -= tensors[name]
                usage[placement.moved[name]].weights += tensors[name]
        if placement.layers[-1] != RAM:
            usage[placement.layers[-1]].weights += self.tensors.tied_output
        return usage

    def _working_memory(self, gpu: int, placement: Placement) -> Usage:
        # For prompts, the first GPU borrows the weights that stay in RAM, and computes with them too.
        if gpu and gpu not in placement.layers and not self.slices_layers:
            return Usage(overhead=scratch.CUDA_CONTEXT)
        shape, settings = self.model.shape, self.settings
        has_output = self.slices_layers or max(placement.layers[-1], 0) == gpu
        streamed = 0 if gpu else self._streamed(placement)
        compute = scratch.compute_bytes(shape, settings, on_gpu=True, has_output=has_output, streamed=streamed)
        usage = Usage(compute=compute, overhead=scratch.CUDA_CONTEXT + scratch.load_bytes(shape, settings))
        if settings.draft_tokens and has_output:
            usage += drafting.on_gpu(shape, settings, self._streamed(placement, first_layer=shape.layers))
        return usage

    def _locked_beside(self, placement: Placement) -> int:
        """A mapped file is locked up to the last tensor in RAM, with the GPUs' tensors that lie before it."""
        layers = self.tensors.layers if self.settings.load_mode == "mmap+mlock" else []
        last = max(
            (n for n, tensors in enumerate(layers) if any(placement.moved.get(t) == RAM for t in tensors)), default=-1
        )
        return sum(
            size
            for device, tensors in zip(placement.layers, layers[: last + 1], strict=False)
            for name, size in tensors.items()
            if placement.moved.get(name, device) != RAM
        )

    def _streamed(self, placement: Placement, first_layer: int = 0) -> int:
        in_ram = (
            [size for name, size in tensors.items() if placement.moved.get(name, device) == RAM]
            for device, tensors in zip(placement.layers[first_layer:], self.tensors.layers[first_layer:], strict=True)
        )
        return max(sum(sorted(sizes)[-2:]) for sizes in in_ram)
