"""Applies a recipe's lock, if it has one. `render` always calls this, so it stays clear of Docker and the Hub."""

import shlex
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from qwenstack.engines import engine_for
from qwenstack.engines.values import Fields
from qwenstack.findings import Finding
from qwenstack.loading import encoders_of
from qwenstack.recipe.drafting import DRAFTER_KEYS
from qwenstack.recipe.locations import address_of
from qwenstack.recipe.merging import merge
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import Recipe
from qwenstack.state.pins import Pin, PinKind, damaged_lock, lock_path, read_pins

_ASKED = {
    "image": ("image", "build", "build_ref"),
    "model": ("model", "model_file", "revision"),
    "drafter": tuple(DRAFTER_KEYS),
}


def part_for(recipe: Recipe, subject: PinKind) -> Recipe | None:
    """The recipe whose fields the pin is for. None if this recipe has no such part."""
    part = subject.rpartition(".")[0]
    if part == "projector":
        return borrowed_projector(recipe)
    if part:
        return next((encoder for name, encoder in encoders_of(recipe).items() if name == part), None)
    return None if subject == "drafter" and not recipe.drafter else recipe


def moved_with(subject: PinKind) -> str:
    """The value of `upgrade --only` that moves it."""
    return "image" if subject.endswith("image") else "model"


def asked_by(part: Recipe, subject: PinKind) -> dict[str, str | None]:
    return {field: getattr(part, field) for field in _ASKED[subject.rpartition(".")[2]]}


def mismatch(recipe: Recipe, source: str | Path, subject: PinKind, pin: Pin) -> Finding | None:
    if not (part := part_for(recipe, subject)):
        return None
    for field, value in asked_by(part, subject).items():
        if pin.asked.get(field) != value:
            return Finding(
                "warning",
                f"The {subject} pin in {lock_path(source)} is not applied: it was made for "
                f"{field} {pin.asked.get(field) or 'unset'}, and the recipe now has {value or 'none'}.",
                f"To pin the new one: qwenstack upgrade {shlex.quote(str(source))} --only {moved_with(subject)}",
                code="stale-pin",
            )
    return None


def apply_pins(recipe: Recipe, source: str | Path, report: Callable[[str], None]) -> Recipe:
    """The recipe with its pins in place. A pin that was made for another image or model is reported and left out."""
    path, changes = lock_path(source), Fields()
    for subject, pin in read_pins(path).items():
        if finding := mismatch(recipe, source, subject, pin):
            report(str(finding))
        elif part := part_for(recipe, subject):
            changes = merge(changes, _changes(part, subject, pin))
    if not changes:
        return recipe
    version_in = engine_for(recipe).version_in
    if version_in(changes.get("image") or recipe.image) != version_in(recipe.image):  # an id tells no version
        changes["engine_version"] = recipe.engine_version or version_in(recipe.image)
    try:
        return Recipe.model_validate(merge(recipe.to_data(), changes))
    except ValidationError as error:
        raise damaged_lock(path, error) from None


def _changes(part: Recipe, subject: PinKind, pin: Pin) -> Fields:
    name, _, kind = subject.rpartition(".")
    pinned: Fields = {str(field): value for field, value in pin.pinned.items()}
    if not name:
        return pinned
    part = part.model_copy(update=pinned)
    if kind == "image":
        return {"addon_images": {name: part.image}}
    return {"projector": address_of(part)} if name == "projector" else {"addon_models": {name: address_of(part)}}
