"""What `list` shows of the built-in recipes."""

from collections import defaultdict
from collections.abc import Sequence

from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import BUILTIN_FOLDER, named_recipes
from qwenstack.recipe.schema import Recipe

_REFERENCE = (BUILTIN_FOLDER / "reference.txt").read_text("utf-8").split()


def builtin_recipes() -> list[Recipe]:
    return [load_recipe(name) for name in named_recipes()]


def reference_recipes(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Select the four set-ups that their authors run in the field."""
    return [recipe for recipe in recipes if recipe.name in _REFERENCE]


def one_for_each_model(recipes: Sequence[Recipe]) -> dict[str, str]:
    """Name the other recipes of each model, on one line."""
    names = defaultdict(list)
    for recipe in recipes:
        if recipe.name not in _REFERENCE:
            names[recipe.served_names[-1] if recipe.served_names else recipe.model].append(recipe.name)
    return {model: _abbreviated(names[model]) for model in sorted(names, reverse=True)}


def _abbreviated(names: Sequence[str]) -> str:
    """Write names that differ only in their last word as a shell does: `gb10-{nvfp4,pair}`."""
    endings = defaultdict(list)
    for name in names:
        stem, dash, ending = name.rpartition("-")
        endings[stem + dash].append(ending)
    return " ".join(stem + (f"{{{','.join(ends)}}}" if len(ends) > 1 else ends[0]) for stem, ends in endings.items())
