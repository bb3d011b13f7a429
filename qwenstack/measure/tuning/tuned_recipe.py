"""The winner as a short recipe that extends the original."""

import os
from pathlib import Path
from typing import Any

from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, recipe_from_data, recipe_text
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.schema import Recipe


def output_path(source: str, name: str, asked: Path | None) -> Path:
    """Checked before the search, which is too long to lose. Without `asked`, no file is replaced."""
    if source == "-":
        raise InputError("A recipe from standard input cannot be extended.", "Save it as a file first.")
    if asked is None:
        numbered = (Path(f"{name}-tuned{f'-{number}' if number > 1 else ''}.yml") for number in range(1, 1 << 30))
        path = next(path for path in numbered if not path.exists())
    else:
        path = asked.expanduser()
    if path.resolve() == Path(source).expanduser().resolve():
        raise InputError(f"{path} is the recipe that the result extends.", "Give -o another name.")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written.", "Give -o a file in a folder that exists and that you may write.")
    return path


def tuned_text(source: str, winner: Recipe, path: Path) -> str:
    """It keeps the original's name, so that `up` replaces that stack and can roll back to it."""
    parent = relative = source.strip().lower()
    if parent not in builtin_names():
        parent = str(Path(source).expanduser().resolve())
        relative = os.path.join(os.curdir, os.path.relpath(parent, path.resolve().parent))  # noqa: PTH118 - keeps ./
    wanted = winner.to_data()
    fields = {"name": winner.name} | _difference(load_recipe(parent).to_data(), wanted)
    # A new model or image clears fields that went with the old one; this puts back those that the winner has.
    fields = _difference(recipe_from_data({"extends": parent} | fields, str(path)).to_data(), wanted) | fields
    fields.pop("description", None)
    return recipe_text({"extends": relative, "name": winner.name} | fields)


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for key in new | old:
        before, after = old.get(key), new.get(key)
        if before != after:
            is_section = isinstance(before, dict) and isinstance(after or {}, dict)
            changed[key] = _difference(old[key], after or {}) if is_section else after
    return changed
