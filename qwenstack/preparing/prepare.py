"""The one path from a recipe's name to what is rendered, sized or started, for the commands and the Python API."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qwenstack.compose.render import render as compose_text
from qwenstack.errors import InputError
from qwenstack.hub.local import resolve_local
from qwenstack.hub.task import with_stated_task
from qwenstack.loading import load_recipe, with_changes
from qwenstack.preparing.pins import apply_pins
from qwenstack.preparing.remembered import stack_meant_by
from qwenstack.progress import Report, silent
from qwenstack.recipe.locations import is_short_name, names_a_model
from qwenstack.recipe.schema import Recipe

if TYPE_CHECKING:
    from qwenstack.preparing.hosts import Hardware


def prepare(
    source: str | Path | Mapping[str, Any] | None,
    settings: Sequence[str] | None = None,
    engine_flags: Sequence[str] | None = None,
    *,
    name: str | None = None,
    addons: Sequence[str] | None = None,
    node: int | None = None,
    report: Report = silent,
    target: "Hardware | None" = None,
) -> Recipe:
    """The recipe with its overrides, its lock, `--with` and `--node` applied.

    A stack stands for its recipe. A model gets one that is sized for `target`, by default the Docker host, and with
    None the model is picked too.
    """
    if source is None or (not isinstance(source, Mapping) and _means_a_model(source)):
        from qwenstack.preparing.picking import picked  # which probes the host, as no recipe's file needs to

        source = picked(source, settings or (), engine_flags or (), target, name, report)
    elif target and (target.aim or target.desktop is not None):
        raise InputError(
            f"--for and --desktop steer a pick, and {source} is a finished recipe.",
            "Leave them out, name a model, or write a new recipe with `qwenstack init`.",
        )
    elif not isinstance(source, Mapping) and (stack := stack_meant_by(source)):
        source = stack.to_data()
    recipe = load_recipe(source, settings or (), engine_flags or (), name=name)
    if addons:
        asked = [addon.strip() for listed in addons for addon in listed.split(",")]
        recipe = with_changes(recipe, {"addons": list(dict.fromkeys([*recipe.addons, *asked]))}, "--with")
    if not isinstance(source, Mapping):
        recipe = apply_pins(recipe, source, report)
    if node is not None:
        if not recipe.cluster:
            raise InputError(
                f"{recipe.name} runs on one machine and has no nodes.", "Leave --node out, or use gb10-pair."
            )
        recipe = with_changes(recipe, {"cluster": {"node": node}}, "--node")
    return recipe


def _means_a_model(source: str | Path) -> bool:
    """A stack that the user has called qwen3 goes before the models of that name."""
    if not names_a_model(source):
        return False
    stack = stack_meant_by(source) if is_short_name(str(source)) else None
    return stack is None or stack.picked_for is not None


def render(recipe: Recipe, *, home: str | None = None) -> str:
    """The Compose file's text. `home` is what `~` means on another Docker host, whose folders cannot be read here."""
    return compose_text(recipe if home else with_local_files_read(recipe), home=home)


def with_local_files_read(recipe: Recipe) -> Recipe:
    """What a rendered file takes from a model on disk. The download cache has no say in it."""
    recipe = resolve_local(recipe)
    return with_stated_task(recipe) if recipe.model_is_local else recipe
