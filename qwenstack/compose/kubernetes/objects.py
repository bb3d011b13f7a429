"""What every Kubernetes object of a stack shares: its name, its labels, and the way values are written."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.document import literal
from qwenstack.recipe.schema import Recipe

_LONGEST_NAME = 63


def name_of(recipe: Recipe) -> str:
    """A DNS label. One that had to be changed gets a fingerprint, so that two stacks never share it."""
    name = names.project_name(recipe.name)
    if len(name) <= _LONGEST_NAME and re.fullmatch(r"[a-z0-9-]*[a-z0-9]", name):
        return name
    return f"{name.replace('_', '-')[: _LONGEST_NAME - 7]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def labels_of(recipe: Recipe) -> dict[str, str]:
    return {"app.kubernetes.io/name": "qwenstack", "app.kubernetes.io/instance": name_of(recipe)}


def object_of(recipe: Recipe, api_version: str, kind: str, **content: Any) -> dict[str, Any]:
    metadata = {"name": name_of(recipe), "labels": labels_of(recipe)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def without_empty(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def literals(words: Iterable[str]) -> list[str]:
    """Kubernetes expands `$(NAME)` in commands, probes and variables, and reads `$$` as Compose does."""
    return [literal(word) for word in words]


def quantity(size: str | None) -> str | None:
    """Docker's `100g` counts in 1024s, which Kubernetes writes `100Gi`."""
    return size and re.sub(r"[kmgt]", lambda unit: f"{unit[0].upper()}i", size.removesuffix("b"))
