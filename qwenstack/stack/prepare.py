"""A recipe as the user named it, made ready for rendering or starting."""

from collections.abc import Mapping, Sequence
from typing import Any

from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, with_changes
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.stack.pins import apply_pins


def requested_recipe(
    source: str | Mapping[str, Any],
    settings: Sequence[str] | None,
    engine_flags: Sequence[str] | None,
    report: Report,
    *,
    name: str | None = None,
    addons: Sequence[str] | None = None,
    node: int | None = None,
) -> Recipe:
    """With its overrides, its lock, `--with` and `--node` applied."""
    recipe = load_recipe(source, settings or (), engine_flags or (), name=name)
    if isinstance(source, str):
        recipe = apply_pins(recipe, source, report)
    if addons:
        asked = [addon.strip() for listed in addons for addon in listed.split(",")]
        recipe = with_changes(recipe, {"addons": list(dict.fromkeys([*recipe.addons, *asked]))}, "--with")
    if node is not None:
        if not recipe.cluster:
            raise InputError(
                f"{recipe.name} runs on one machine and has no nodes.", "Leave --node out, or use gb10-pair."
            )
        recipe = with_changes(recipe, {"cluster": {"node": node}}, "--node")
    return recipe
