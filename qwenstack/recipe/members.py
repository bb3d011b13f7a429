"""A recipe with `more_models` as one plain recipe for each model, which is what the rules and `fit` work on."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.merging import merge, outdated_by_model
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import MODEL_KEYS, Recipe

_SET_A_MODELS_KEY = re.compile(rf"--set (?=(?:{'|'.join(MODEL_KEYS)})[=.])")


def members(recipe: Recipe) -> list[Recipe]:
    """The recipe's own model comes first."""
    if not recipe.more_models:
        return [recipe]
    first = recipe.model_copy(update={"more_models": None, "loaded_models": None})
    return [first, *(Recipe.model_validate(member_data(recipe, name)) for name in recipe.more_models)]


def with_companions(recipe: Recipe) -> list[Recipe]:
    """One plain recipe for each set of weights that the engine loads: models, drafters and borrowed projectors."""
    loaded = ((member, drafter_of(member), borrowed_projector(member)) for member in members(recipe))
    return [each for weights in loaded for each in weights if each]


def member_data(recipe: Recipe, name: str) -> dict[str, Any]:
    shared = merge(recipe.to_data(), dict.fromkeys(["more_models", "loaded_models", "served_names"]))
    own = (recipe.more_models or {})[name]
    data = merge(shared, outdated_by_model(shared, own) | own)
    more = data.get("served_names", [])
    more = [each.strip() for each in more.split(",")] if isinstance(more, str) else more
    return data | {"served_names": [name, *filter(name.__ne__, more)] if isinstance(more, list) else more}


def member_named(recipe: Recipe, name: str | None) -> Recipe:
    """The first for no name, and for any name where there is only one."""
    found = members(recipe)
    if name is None or len(found) == 1:
        return found[0]
    if named := next((each for each in found if name in [each.served_name, *each.served_names]), None):
        return named
    names = ", ".join(each.served_name for each in found)
    raise InputError(f"{recipe.name} has no model {name!r}.", f"Use one of: {names}")


def about(recipe: Recipe, member: Recipe, finding: Finding) -> Finding:
    """A finding on one model, with its name, and with a fix that changes that model."""
    if not recipe.more_models:
        return finding
    name = member.served_name
    fix = for_listed_model(name, finding.fix) if name in recipe.more_models else finding.fix
    return replace(finding, cause=f"Model {name}: {finding.cause}", fix=fix)


def for_listed_model(name: str, fix: str) -> str:
    """Points its `--set` options, and its engine flags, at that entry of `more_models`."""
    fix = _SET_A_MODELS_KEY.sub(lambda _: f"--set more_models.{name}.", fix)
    return f"{fix} (for this model alone, under more_models.{name}.flags)" if "-- --" in fix else fix


def of_each(recipe: Recipe, look: Callable[[Recipe], Iterable[Finding]]) -> list[Finding]:
    """What holds for every model comes from the shared settings, and is said once."""
    found = [(member, list(look(member))) for member in members(recipe)]
    common = [finding for finding in found[0][1] if all(finding in others for _, others in found)]
    return common + [about(recipe, member, each) for member, own in found for each in own if each not in common]


def refuse_several(recipe: Recipe, cause: str, fix: str) -> None:
    if recipe.more_models:
        raise InputError(f"{recipe.name} lists several models. {cause}", fix, code="several-models")
