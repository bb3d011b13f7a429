"""How two recipes differ."""

from collections.abc import Mapping
from typing import Any

from qwenstack.recipe.schema import Recipe

# The first two change no container, and a change of key is told in words of its own.
_NOT_COMPARED = {"description", "picked_for", "require_api_key"}


def differences(old: Recipe, new: Recipe) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each field that differs, by the name that `--set` takes."""
    before, after = (dotted(recipe.model_dump(mode="json", exclude=_NOT_COMPARED)) for recipe in (old, new))
    pairs = {name: (before.get(name), after.get(name)) for name in before | after}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def dotted(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested fields into names such as `container.memory`."""
    flat: dict[str, Any] = {}
    for name, value in data.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
