"""Compute buffers and what a process takes beside its buffers. Unlike the rest, these are fitted to measurements."""

from qwenstack.fit.llamacpp.settings import Settings
from qwenstack.fit.model.shape import Shape
from qwenstack.host.values import MIB

CUDA_CONTEXT = 604 * MIB
"""On an H200. Smaller cards take less, but their drivers keep back a few hundred MiB that nvidia-smi counts as free."""
CPU_PROCESS = 128 * MIB
CUDA_PROCESS = 640 * MIB
PIPELINE_COPIES = 4
_LOADED_KERNELS = 76 * MIB
_FLOAT = 4


def compute_bytes(shape: Shape, settings: Settings, *, on_gpu: bool, has_output: bool, streamed: int = 0) -> int:
    """The graph's peak on a device that computes. `streamed` is the weights that it borrows from RAM at one time."""
    tokens = settings.ubatch
    attention = tokens * _FLOAT * (2 * shape.width + 3.5 * shape.heads * shape.key_size)
    if not settings.flash_attention:
        attention += tokens * settings.sequence_context * shape.heads * _FLOAT
    elif on_gpu and settings.is_lean:
        attention += _unpacked_cache(shape, settings)
    if shape.experts:
        feed_forward = 3 * shape.width + shape.experts_used * (shape.feed_forward + 2 * shape.width)
    else:
        feed_forward = 3 * shape.width + 3 * shape.feed_forward
    mixer = 2 * shape.width + 3 * shape.linear.convolution_width if shape.linear else 0
    mask = _mask_bytes(settings) * (1 if settings.is_lean or not settings.flash_attention else 1.5)
    layer = mask + max(attention, tokens * _FLOAT * max(feed_forward, mixer) * settings.is_lean + streamed)
    outputs = min(settings.sequences * (1 + settings.draft_tokens), tokens) if settings.is_lean else tokens
    logits = _FLOAT * (outputs * shape.vocabulary + (2 if on_gpu else 3) * tokens * shape.width) if has_output else 0
    return round(max(layer, logits))


def input_bytes(shape: Shape, settings: Settings) -> int:
    """What the CPU hands to the GPUs for each batch."""
    return _mask_bytes(settings) + 2 * settings.ubatch * shape.width * _FLOAT


def output_bytes(shape: Shape, settings: Settings) -> int:
    return settings.sequences * shape.vocabulary * _FLOAT


def load_bytes(shape: Shape, settings: Settings) -> int:
    """What a GPU gives up only after the start: kernels load on first use, and CUDA's pool grows with the prompt."""
    pool = settings.ubatch * shape.width * 8
    return _LOADED_KERNELS + pool + (0 if settings.is_lean else _unpacked_cache(shape, settings))


def _mask_bytes(settings: Settings) -> int:
    return settings.sequence_context * settings.ubatch * (2 if settings.is_lean and settings.flash_attention else 4)


def _unpacked_cache(shape: Shape, settings: Settings) -> int:
    """CUDA's attention kernels for prompts read 16-bit values, so one layer of any other cache is unpacked for them."""
    keys, values = (cache_type != "f16" for cache_type in settings.cache_types)
    return settings.cells * max(shape.kv_heads) * 2 * (keys * shape.key_size + values * shape.value_size)
