"""Multi-token prediction. The server opens a second context on the same weights, with buffers of its own."""

from dataclasses import replace

from qwenstack.engines.llamacpp.memory import scratch
from qwenstack.engines.llamacpp.memory.cache import row_bytes
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.facts.host import MIB
from qwenstack.facts.memory import Usage
from qwenstack.facts.models.shape import Shape

DRAFT_CONTEXT = 48 * MIB
"""An allowance for the second context's CUDA stream, cuBLAS workspace and graphs."""


def cache_bytes(shape: Shape, settings: LlamaSettings) -> int:
    """Of one prediction layer. It is as long as the main cache, but has types of its own."""
    (keys, values), heads = settings.draft_cache_types, max(shape.kv_heads)
    return settings.cells * (row_bytes(keys, heads, shape.key_size) + row_bytes(values, heads, shape.value_size))


def on_gpu(shape: Shape, settings: LlamaSettings, streamed: int) -> Usage:
    """On the card that has the output layer."""
    own = _own(settings)
    graph = scratch.compute_bytes(shape, own, on_gpu=True, has_output=True, streamed=streamed)
    return Usage(
        compute=graph + _hidden_states(shape, settings), overhead=DRAFT_CONTEXT + scratch.pool_bytes(shape, own)
    )


def in_ram(shape: Shape, settings: LlamaSettings, *, computes: bool) -> Usage:
    own = _own(settings)
    graph = (
        scratch.compute_bytes(shape, own, on_gpu=False, has_output=True)
        if computes
        else scratch.input_bytes(shape, own)
    )
    return Usage(compute=graph + scratch.output_bytes(shape, own) + _hidden_states(shape, settings))


def _own(settings: LlamaSettings) -> LlamaSettings:
    ubatch = min(settings.draft_ubatch or settings.ubatch, settings.batch)
    return replace(settings, cache_types=settings.draft_cache_types, ubatch=ubatch, draft_tokens=0)


def _hidden_states(shape: Shape, settings: LlamaSettings) -> int:
    """The main graph keeps its last state for a pass, and hands over a whole batch of them."""
    return (settings.ubatch + settings.batch + settings.parallel) * shape.width * 4
