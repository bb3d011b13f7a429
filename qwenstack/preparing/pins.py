"""Applies a recipe's lock, if it has one. `render` always calls this, so it stays clear of Docker and the Hub."""

import shlex
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from qwenstack.engines import engine_for
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import DRAFTER_KEYS
from qwenstack.recipe.schema import Recipe
from qwenstack.state.pins import Pin, PinKind, damaged_lock, lock_path, read_pins

_ASKED: dict[PinKind, tuple[str, ...]] = {
    "image": ("image", "build", "build_ref"),
    "model": ("model", "model_file", "revision"),
    "drafter": tuple(DRAFTER_KEYS),
}


def asked_by(recipe: Recipe, subject: PinKind) -> dict[str, str | None]:
    return {field: getattr(recipe, field) for field in _ASKED[subject]}


def mismatch(recipe: Recipe, source: str | Path, subject: PinKind, pin: Pin) -> Finding | None:
    moved = "image" if subject == "image" else "model"
    for field, value in asked_by(recipe, subject).items():
        if pin.asked.get(field) != value:
            return Finding(
                "warning",
                f"The {subject} pin in {lock_path(source)} is not applied: it was made for "
                f"{field} {pin.asked.get(field) or 'unset'}, and the recipe now has {value or 'none'}.",
                f"To pin the new one: qwenstack upgrade {shlex.quote(str(source))} --only {moved}",
                code="stale-pin",
            )
    return None


def apply_pins(recipe: Recipe, source: str | Path, report: Callable[[str], None]) -> Recipe:
    """The recipe with its pins in place. A pin that was made for another image or model is reported and left out."""
    path, changes = lock_path(source), dict[str, str | None]()
    for subject, pin in read_pins(path).items():
        if subject == "drafter" and not recipe.drafter:
            continue
        if finding := mismatch(recipe, source, subject, pin):
            report(str(finding))
        else:
            changes.update(pin.pinned.items())
    if not changes:
        return recipe
    version_in = engine_for(recipe).version_in
    if version_in(changes.get("image") or recipe.image) != version_in(recipe.image):  # an id tells no version
        changes["engine_version"] = recipe.engine_version or version_in(recipe.image)
    try:
        return Recipe.model_validate(recipe.to_data() | changes)
    except ValidationError as error:
        raise damaged_lock(path, error) from None
