"""Engine flags that have no field in a recipe, and so arrive as text."""

import re

from qwenstack.recipe.schema import Recipe


def number_flag(recipe: Recipe, name: str, default: int) -> int:
    """A value that is no whole number is the engine's to refuse, so it counts as the default."""
    text = str(recipe.flags.get(name))
    return int(text) if re.fullmatch(r"\d{1,15}", text) else default


def list_flag(recipe: Recipe, name: str) -> list[str]:
    """The items of a flag that repeats, or takes a list with commas."""
    value = recipe.flags.get(name)
    items = value if isinstance(value, list) else [value] if isinstance(value, str) else []
    return [part.strip() for item in items for part in item.split(",") if part.strip()]
