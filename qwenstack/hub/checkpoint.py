"""Holds a recipe against its model's own config files, before the weights are downloaded."""

from functools import cache
from pathlib import Path
from typing import Any

from qwenstack.engines import engine_for, settings_for
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES
from qwenstack.findings import Finding
from qwenstack.hub.cache import CachedRepository, is_readable_file
from qwenstack.hub.local import path_of
from qwenstack.hub.stored import find_stored
from qwenstack.plain import parse_json
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import read_text


def checkpoint_findings(recipe: Recipe, *, files_are_here: bool) -> list[Finding]:
    """Nothing is read until a rule asks for it. A config that cannot be read is left for the engine to judge."""
    if recipe.model_is_local and not files_are_here:
        return []

    @cache
    def source() -> Path | tuple[str, list[str]]:
        if recipe.model_is_local:
            return path_of(recipe.model)
        if files_are_here and (stored := find_stored(recipe)):
            return CachedRepository(stored.folder, recipe.model).snapshot(stored.commit)
        from qwenstack.hub.api import resolve

        return resolve(recipe)

    def read(name: str) -> dict[str, Any] | None:
        if isinstance(place := source(), Path):
            text = read_text(place / name, MAX_CONFIG_BYTES) if is_readable_file(place / name) else None
        else:
            text = _from_hub(recipe, place[0], name) if name in place[1] else None
        return None if text is None else _json_object(text, name)

    try:
        return list(engine_for(recipe).rules.of_checkpoint(recipe, settings_for(recipe), read))
    except QwenstackError as error:
        reason = error.findings[0]
        return [Finding("info", f"The model's config was not checked. {reason.cause}", reason.fix, code="not-checked")]


def _from_hub(recipe: Recipe, commit: str, name: str) -> str:
    from qwenstack.hub.api import describe
    from qwenstack.hub.on_hub import hub_text

    return hub_text(recipe, describe(recipe, commit, [name])[0])


def _json_object(text: str, name: str) -> dict[str, Any]:
    if not isinstance(content := parse_json(text), dict):
        raise InputError(f"{name} is not a JSON object.", "Download the model again.")
    return content
