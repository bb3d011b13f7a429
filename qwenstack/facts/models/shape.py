"""The dimensions of a model that decide how much memory it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from qwenstack.errors import InputError

MAX_LAYERS = 512
_WINDOW_CACHE = 80 << 20
"""DFlash2 keeps 20 KiB for each token of a window of 2,048, and as much for a batch."""
_MAX_DIMENSION = 1 << 30


@dataclass(frozen=True)
class LinearAttention:
    """Gated DeltaNet layers, which keep a fixed state for each sequence in place of a KV cache."""

    key_heads: int
    value_heads: int
    key_size: int
    value_size: int
    kernel: int

    @property
    def value_width(self) -> int:
        return self.value_heads * self.value_size

    @property
    def convolution_width(self) -> int:
        return 2 * self.key_heads * self.key_size + self.value_width

    @property
    def state_values(self) -> int:
        return self.value_width * self.key_size


@dataclass(frozen=True)
class Shape:
    architecture: str
    kv_heads: tuple[int, ...]
    """For each layer; 0 where it has no KV cache."""
    heads: int
    key_size: int
    value_size: int
    width: int
    vocabulary: int
    context: int
    feed_forward: int
    """The width of one expert, or of a dense layer."""
    experts: int = 0
    experts_used: int = 0
    linear: LinearAttention | None = None
    draft_layers: int = 0
    """Multi-token prediction layers. They follow the others, and are loaded only for speculation."""
    tied: bool = False
    """Whether the embedding serves as the output layer too."""
    index_size: int = 0
    """With sparse attention, the values of the key by which each layer picks the tokens that it attends to."""
    attended: int = 0
    """How many tokens it picks."""
    residual_streams: int = 1
    mixer_rank: int = 0
    """Of the matrices that mix several residual streams, twice in each layer."""
    table_parameters: int = 0
    """Of the n-gram table. A token reads a few of its rows, so it can stay on disk, and `parameters` leaves it out."""
    declared: tuple[str, ...] = field(default=(), compare=False)
    """The names under which an engine looks for its code: a GGUF's architecture, or a checkpoint's classes."""

    @property
    def layers(self) -> int:
        return len(self.kv_heads)

    @cached_property
    def attention_layers(self) -> int:
        return sum(heads > 0 for heads in self.kv_heads)

    @property
    def linear_layers(self) -> int:
        return self.layers - self.attention_layers if self.linear else 0

    @property
    def embedding_parameters(self) -> int:
        return self.vocabulary * self.width

    @property
    def expert_parameters(self) -> int:
        """Of the routed experts of one layer."""
        return 3 * self.width * self.feed_forward * self.experts

    def other_parameters(self, layer: int) -> int:
        """Of a layer without its routed experts. Norms and biases are too small to count."""
        if self.linear and not self.kv_heads[layer]:
            mixer = self.linear.convolution_width + 2 * self.linear.value_width
        else:
            gate = self.heads * self.key_size if self.linear else 0
            mixer = (self.heads + self.kv_heads[layer]) * (self.key_size + self.value_size) + gate
        streams = 4 * self.residual_streams * self.mixer_rank
        return self.width * (mixer + streams + 3 * self.feed_forward + self.experts)

    @cached_property
    def parameters(self) -> int:
        layers = sum(self.other_parameters(layer) + self.expert_parameters for layer in range(self.layers))
        return layers + self.embedding_parameters * (1 if self.tied else 2)

    @cached_property
    def active_parameters(self) -> int:
        """Those of the layers that one token passes through."""
        chosen = self.expert_parameters * self.experts_used // self.experts if self.experts else 0
        return sum(self.other_parameters(layer) + chosen for layer in range(self.layers))

    @property
    def attended_share(self) -> float:
        """What a long context costs, beside full attention. A fifth fits the one report of sparse attention."""
        return 0.2 if self.attended else 1

    @property
    def draft_parameters(self) -> int:
        """Each prediction layer is an attention layer, behind a matrix that joins a token to the last hidden state."""
        attention = self.other_parameters(self.kv_heads.index(max(self.kv_heads)))
        return self.draft_layers * (attention + self.expert_parameters + 2 * self.width**2)


@dataclass(frozen=True, eq=False)
class Model:
    shape: Shape
    tensors: Mapping[str, int]
    """Bytes, by the names that a GGUF gives them."""
    origin: str
    """Where the figures come from."""
    projector_bytes: int = 0
    warnings: tuple[str, ...] = ()
    table_bytes: int = 0
    """Of the n-gram table, which `tensors` and `size` leave out."""
    vision_bytes: int = 0
    """The part of a checkpoint's `size` that is its vision tower."""

    drafter: "DrafterSize | None" = None

    @cached_property
    def size(self) -> int:
        return sum(self.tensors.values())

    @property
    def bits(self) -> float:
        """For each weight, on average."""
        return 8 * (self.size - self.vision_bytes) / (self.shape.parameters + self.shape.draft_parameters)


@dataclass(frozen=True)
class DrafterSize:
    weights: int
    cache_per_token: int = 0
    """In 16 bits. It is 0 for a drafter that looks back over a short window only."""

    def cache(self, tokens: int) -> int:
        return self.cache_per_token * tokens or _WINDOW_CACHE


class Dimensions:
    """Whole numbers out of a model's own description, which may hold anything."""

    def __init__(self, values: Mapping[str, Any], source: str, prefix: str = "") -> None:
        self._values, self._source, self._prefix = values, source, prefix

    def raw(self, key: str) -> Any:
        return self._values.get(self._prefix + key)

    def need(self, key: str, default: int | None = None, *, most: int = _MAX_DIMENSION) -> int:
        return self.checked(key, default if self.raw(key) is None else self.raw(key), 1, most)

    def optional(self, *keys: str) -> int:
        """The first of these that is set and not 0, else 0."""
        return next((self.need(key) for key in keys if self.raw(key)), 0)

    def checked(self, key: str, value: Any, least: int, most: int = _MAX_DIMENSION) -> int:
        if not isinstance(value, int) or not least <= value <= most:
            raise self.broken(f"{self._prefix}{key} should be a whole number from {least} to {most:,}")
        return value

    def broken(self, problem: str) -> InputError:
        return InputError(
            f"{self._source}: {problem}.", "Check the file, or download it again.", code="model-file-broken"
        )
