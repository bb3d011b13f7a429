"""vLLM's pool of cache blocks, which holds both the KV cache and the recurrent state. This follows 0.22.1."""

import math
from dataclasses import dataclass

from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.shape import Shape

# Bits for K and for V, and the bytes of scales that each head adds for each token.
_CACHE_TYPES = {
    "int8_per_token_head": (8, 8, 8),
    "fp8_per_token_head": (8, 8, 8),
    "int4_per_token_head": (4, 4, 8),
    "nvfp4": (4.5, 4.5, 0),
    "turboquant_k8v4": (8, 4, 4),
    "turboquant_4bit_nc": (4, 4, 6),
    "turboquant_k3v4_nc": (3, 4, 6),
    "turboquant_3bit_nc": (3, 3, 6),
}


@dataclass(frozen=True)
class Blocks:
    """On one GPU."""

    tokens: int
    size: int
    state_groups: int
    """The linear-attention layers are dealt into groups as large as the group of attention layers."""
    state_copies: int

    @property
    def for_state(self) -> int:
        return self.state_groups * self.state_copies

    def for_request(self, context: int) -> int:
        return -(-context // self.tokens) + self.for_state

    def logged_tokens(self, count: int, context: int, *, counts_per_group: bool) -> int:
        """The log's `GPU KV cache size`. Up to 0.20 it is about four times too low for a hybrid model."""
        if counts_per_group:
            return count // (1 + self.state_groups) * self.tokens
        return context * count // self.for_request(context)


def blocks_of(settings: VllmSettings, shape: Shape, tensor_parallel: int = 1, stages: int = 1) -> Blocks:
    drafts = settings.draft_tokens
    layers = shape.attention_layers + (max(shape.draft_layers, 1) if drafts else 0)
    per_token = max(max(shape.kv_heads) // tensor_parallel, 1) * _head_bytes(settings.cache_type, shape)
    step = settings.block_tokens
    state = _state_bytes(settings, shape, drafts) // tensor_parallel
    tokens = step * max(-(-state // (step * per_token)), 1)
    return Blocks(
        tokens=tokens,
        size=tokens * per_token * -(-layers // stages),
        state_groups=-(-shape.linear_layers // layers),
        state_copies=drafts + (2 if settings.caches_prefixes else 1),
    )


def _head_bytes(cache_type: str, shape: Shape) -> int:
    key_bits, value_bits, scales = _CACHE_TYPES.get(cache_type, (8, 8, 0) if "fp8" in cache_type else (16, 16, 0))
    return math.ceil((shape.key_size * key_bits + shape.value_size * value_bits) / 8) + scales


def _state_bytes(settings: VllmSettings, shape: Shape, drafts: int) -> int:
    if not (linear := shape.linear):
        return 0
    return (
        linear.state_values * settings.state_value_bytes + linear.convolution_width * (linear.kernel - 1 + drafts) * 2
    )
