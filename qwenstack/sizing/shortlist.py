"""The models that a choice is made among, and the recipes that serve them. They are data, in shortlist.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from qwenstack.facts.host import GIB, Gpu

Hosts = Literal["cards", "datacenter", "spark"]
_SOLD_AS_MORE = 0.94
"""A card has a little less memory than it is sold with."""


@dataclass(frozen=True)
class Entry:
    title: str
    points: int
    recipes: dict[str, int]
    repositories: list[str] = field(default_factory=list)
    hosts: Hosts = "cards"
    pair: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)

    def recipe_for(self, gpus: Sequence[Gpu]) -> str:
        """The one that was written for the most memory that these cards have, or else for the least."""
        memory = sum(gpu.memory_total or 0 for gpu in gpus) / _SOLD_AS_MORE / GIB
        names = sorted(self.recipes, key=self.recipes.__getitem__)
        return next((name for name in reversed(names) if self.recipes[name] <= memory), names[0])


@cache
def shortlist() -> tuple[Entry, ...]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(Entry(**entry) for entry in listed["model"])


def rank_of(title: str) -> int:
    """1 for the best model."""
    points = {entry.title: entry.points for entry in shortlist()}
    return 1 + sum(other > points[title] for other in points.values())


def entry_serving(repository: str, gpus: Sequence[Gpu]) -> Entry | None:
    """A Spark has recipes of its own."""
    has_cards = bool(gpus) and not any(gpu.is_gb10 for gpu in gpus)
    entries = (entry for entry in shortlist() if entry.hosts == "cards" and repository in entry.repositories)
    return next(entries, None) if has_cards else None
