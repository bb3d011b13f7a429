"""The winner as a short recipe that extends the original."""

import os
from pathlib import Path
from typing import Any

from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, recipe_from_data, recipe_text
from qwenstack.preparing.remembered import stack_meant_by
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.locations import names_a_model
from qwenstack.recipe.schema import Recipe
from qwenstack.userpath import user_path


def output_path(source: str, name: str, asked: Path | None) -> Path:
    """Checked before the search, which is too long to lose. Without `asked`, no file is replaced."""
    if source == "-":
        raise InputError("A recipe from standard input cannot be extended.", "Save it as a file first.")
    if asked is None:
        numbered = (Path(f"{name}-tuned{f'-{number}' if number > 1 else ''}.yml") for number in range(1, 1 << 30))
        path = next(path for path in numbered if not os.path.lexists(path))
    else:
        path = user_path(asked)
    if not os.access(path.parent, os.F_OK):
        raise InputError(f"{path} cannot be written.", "Give -o a file in a folder that exists.")
    return path


def tuned_text(source: str, winner: Recipe, path: Path | None) -> str:
    """It keeps the original's name, so that `up` replaces that stack and can roll back to it.

    `path` is where it will be saved. Without one, it names the original by its absolute path.
    """
    if names_a_model(source) or stack_meant_by(source):
        return recipe_text(winner.to_data())  # neither is a file that another could extend
    parent = relative = source.strip().lower()
    if parent not in named_recipes():
        parent = relative = str(user_path(source).resolve())
        if path:
            relative = os.path.join(os.curdir, os.path.relpath(parent, path.resolve().parent))  # noqa: PTH118
    wanted = winner.to_data()
    fields = {"name": winner.name} | _difference(load_recipe(parent).to_data(), wanted)
    # A new model or image clears fields that went with the old one; this puts back those that the winner has.
    fields = _difference(recipe_from_data({"extends": parent} | fields, "the tuned recipe").to_data(), wanted) | fields
    for own in ("description", "picked_for"):
        fields.pop(own, None)
    return recipe_text({"extends": relative, "name": winner.name} | fields)


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for key in new | old:
        before, after = old.get(key), new.get(key)
        if before != after:
            is_section = isinstance(before, dict) and isinstance(after or {}, dict)
            changed[key] = _difference(old[key], after or {}) if is_section else after
    return changed
