"""What the speed estimate answers with. Speeds are in tokens a second."""

from dataclasses import dataclass
from typing import Literal

Limit = Literal["gpu-bandwidth", "ram-bandwidth", "cache", "split", "latency"]
LIMITS: dict[Limit, str] = {
    "gpu-bandwidth": "the GPU's memory bandwidth",
    "ram-bandwidth": "the weights in RAM",
    "cache": "reading the KV cache",
    "split": "the exchange between the cards",
    "latency": "the time that each layer takes to start",
}
SHORT_REQUEST = (1024, 256)
"""The tokens in and out of each of many requests at once."""
PROMPT_TOKENS = 8192
"""The length of the prompt whose speed is given."""


def tokens_a_second(speed: float) -> str:
    return f"{speed:,.0f}" if speed >= 10 else f"{speed:.1f}"


@dataclass(frozen=True)
class Rate:
    context: int
    """The tokens that the request already holds."""
    decode_tps: float
    low: float
    high: float
    limit: Limit
    """What takes the largest share of a token's time."""


@dataclass(frozen=True)
class Span:
    """An estimate, and the range in which the true figure should lie."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Speed:
    empty: Rate
    full: Rate
    """Both for the decoding of one request."""
    prompt: Span
    first_token: Span
    """The seconds that a prompt takes which fills the context, when none of it is cached."""
    streams: int
    total: Span
    """What that many short requests at once generate together, over the whole time, their prompts included."""
    notes: tuple[str, ...] = ()
    """What the range assumes, as sentences."""
    run: str | None = None
    """The stored `bench` run that took the constants' place."""

    @property
    def decode_tps(self) -> float:
        return self.empty.decode_tps

    @property
    def low(self) -> float:
        return self.empty.low

    @property
    def high(self) -> float:
        return self.empty.high

    def seconds_at(self, context: int) -> float:
        """For one token. Each token of context adds the same time."""
        empty, full = 1 / self.empty.decode_tps, 1 / self.full.decode_tps
        return empty + (full - empty) * context / max(self.full.context, 1)


@dataclass(frozen=True)
class NoSpeed:
    reason: str
    """A clause that can follow "because"."""

    def __bool__(self) -> Literal[False]:
        return False
