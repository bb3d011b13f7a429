"""What an engine's makers publish about serving one model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ReadJson = Callable[[str], Any]
"""Gets the document at a path of their site. None if there is none."""


@dataclass(frozen=True)
class PublishedRecipe:
    oldest_version: str | None
    argv: list[str]
    env: dict[str, str]
