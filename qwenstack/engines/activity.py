"""What a running engine tells of its work."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Counters = Mapping[str, float]
"""Prometheus samples, summed over labels and without the engine's prefix."""

Ask = Callable[[str], dict[str, Any]]
"""The JSON object at one of a running server's routes. Empty if it gives none."""

ModelState = Literal["ready", "asleep", "loading", "unloaded", "failed"]

_SAMPLE = re.compile(r"^\w+:(\w+)(?:\{.*\})? (\d+(?:\.\d+)?(?:e\+?\d\d?)?)(?: \d+)?\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Activity:
    """None is a figure that the engine does not tell, or has had no request for."""

    running: int | None = None
    waiting: int | None = None
    cache_hit_rate: float | None = None
    """The share of prompt tokens that came from the cache."""
    draft_acceptance: float | None = None
    tokens_per_second: float | None = None
    """Generated, in the latest request or the latest busy seconds."""
    context_tokens: int | None = None
    """What the latest request held, where each has a context of its own."""
    context_share: float | None = None
    """The share in use of the memory for context, where all requests share it."""


@dataclass(frozen=True)
class PromptCache:
    switch: str
    """How to turn it on."""
    levers: str
    """How to make it miss less."""
    is_on: bool | None = None
    ram_mib: int = 0
    """What it may take beyond the memory of the start, as it fills."""


def share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def counters_in(metrics: str) -> dict[str, float]:
    counters: dict[str, float] = {}
    for name, value in _SAMPLE.findall(metrics):
        counters[name] = counters.get(name, 0.0) + float(value)
    return counters
