"""Compute buffers and what a process takes beside its buffers. Unlike the rest, these are fitted to measurements."""

from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.facts.host import MIB
from qwenstack.facts.models.shape import Shape

CUDA_CONTEXT = 604 * MIB
"""On an H200. Smaller cards take less, but their drivers keep back a few hundred MiB that nvidia-smi counts as free."""
EXPERT_CACHE = 40 * MIB
"""What an expert cache takes beyond its budget. On an H200 it was 25 to 35 MiB."""
CPU_PROCESS = 128 * MIB
CUDA_PROCESS = 640 * MIB
PIPELINE_COPIES = 4
_FLOAT = 4
_LONG_PASS, _LONG_PASS_BYTES = 2048, 60
"""With experts, each value of a pass beyond that many tokens took this much more on an H200."""


def compute_bytes(shape: Shape, settings: LlamaSettings, *, on_gpu: bool, has_output: bool, streamed: int = 0) -> int:
    """The graph's peak on a device that computes. `streamed` is the weights that it borrows from RAM at one time."""
    per_value = settings.ubatch * _FLOAT
    feed_forward = per_value * _feed_forward_values(shape)
    layer = max(_attention_bytes(shape, settings, on_gpu), feed_forward)
    layer = max(layer, feed_forward // 2 + streamed) if shape.experts else layer + streamed
    outputs = (
        min(settings.parallel * (1 + settings.draft_tokens), settings.ubatch) if settings.is_lean else settings.ubatch
    )
    logits = outputs * shape.vocabulary * _FLOAT + per_value * shape.width * (2 if on_gpu else 3)
    return max(_mask_bytes(settings) + layer, logits if has_output else 0)


def input_bytes(shape: Shape, settings: LlamaSettings) -> int:
    """What the CPU hands to the GPUs for each batch."""
    return _mask_bytes(settings) + (4 if settings.is_lean else 2) * settings.ubatch * shape.width * _FLOAT


def output_bytes(shape: Shape, settings: LlamaSettings) -> int:
    return settings.parallel * shape.vocabulary * _FLOAT


def load_bytes(shape: Shape, settings: LlamaSettings) -> int:
    """What a GPU gives up only after the start: kernels load on first use, and CUDA's pool grows with the prompt."""
    kernels = (172 if settings.is_lean else 76) if shape.linear or shape.experts else 8
    return kernels * MIB + pool_bytes(shape, settings)


def pool_bytes(shape: Shape, settings: LlamaSettings) -> int:
    long_pass = max(settings.ubatch - _LONG_PASS, 0) * shape.width * _LONG_PASS_BYTES if shape.experts else 0
    return settings.ubatch * shape.width * 8 + long_pass + (0 if settings.is_lean else _unpacked_cache(shape, settings))


def _feed_forward_values(shape: Shape) -> int:
    if shape.experts:
        return 4 * shape.width + shape.experts_used * (3 * shape.feed_forward + 2 * shape.width)
    return 4 * shape.width + 3 * max(shape.feed_forward, shape.linear.convolution_width if shape.linear else 0)


def _attention_bytes(shape: Shape, settings: LlamaSettings, on_gpu: bool) -> int:
    queries = shape.heads * shape.key_size
    values = 2 * shape.width + 3.5 * queries if shape.linear else 4 * shape.width + queries
    if settings.is_lean and shape.linear:
        values += 2 * shape.width + queries
    if not settings.flash_attention:
        extra = settings.ubatch * settings.sequence_context * shape.heads * _FLOAT
    elif settings.is_lean:
        extra = _unpacked_cache(shape, settings) if on_gpu else 0
    else:
        extra = _mask_bytes(settings) // 2  # its 16-bit copy
    if shape.index_size:  # every token's score for picking, and the mask that is made of those
        extra += 2 * settings.ubatch * settings.sequence_context * _FLOAT
    return round(settings.ubatch * values * _FLOAT) + extra


def _mask_bytes(settings: LlamaSettings) -> int:
    return settings.sequence_context * settings.ubatch * (2 if settings.is_lean and settings.flash_attention else 4)


def _unpacked_cache(shape: Shape, settings: LlamaSettings) -> int:
    """CUDA's attention kernels for prompts read 16-bit values, so one layer of any other cache is unpacked for them."""
    keys, values = (cache_type != "f16" for cache_type in settings.cache_types)
    return settings.cells * max(shape.kv_heads) * 2 * (keys * shape.key_size + values * shape.value_size)
