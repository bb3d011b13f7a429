"""Checks a catalog before it is used: whether it works, and what it does that the user must agree to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from qwenstack.engines import checked, engine_for
from qwenstack.engines.known_models import known_quants
from qwenstack.engines.limits import beyond_limits, is_official
from qwenstack.engines.plan import plan
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.cards import described_host
from qwenstack.facts.catalogs import AddedCatalog, added_catalogs
from qwenstack.facts.families import family_titles
from qwenstack.facts.models.entries import ModelEntry, Pick, entries_in, entries_named, packaged_entries
from qwenstack.findings import errors_in
from qwenstack.hub.lookup import models_for
from qwenstack.images.new_enough import support_findings
from qwenstack.loading import load_recipe, with_changes
from qwenstack.preparing.identity import PICK_NAME
from qwenstack.preparing.remembered import is_stored_somewhere
from qwenstack.recipe.builtins import builtin_names, named_recipes
from qwenstack.recipe.layers import as_stack_name, file_layers, parent_of


def replacements(catalog: AddedCatalog) -> dict[str, str]:
    """Its files that take a packaged name, each with that name. Raises if one takes a name that is the user's."""
    others = [other for other in added_catalogs() if other.name != catalog.name]
    found = {}
    for name in catalog.files("recipes"):
        if name != as_stack_name(name):
            raise InputError(f"recipes/{name}.yml cannot name a stack.", f"Call it {as_stack_name(name)}.yml")
        if owner := next((other for other in others if name in other.files("recipes")), None):
            raise _taken(f"the recipe {name}", owner)
        if name not in named_recipes():
            _spare_stack(name, f"recipes/{name}.yml")
        if name in builtin_names() or any(entry.answers_to(name) for entry in packaged_entries()):
            found[f"recipes/{name}"] = name
    entries = entries_in(catalog)
    for name, entry in entries.items():
        if owner := next((other for other in others if any(map(entry.overlaps, entries_in(other).values()))), None):
            raise _taken(entry.title, owner)
        for short in accumulate(entry.title.lower().split("-"), "{}-{}".format):
            if not entries_named(short):
                _spare_stack(short, f"models/{name}.yml")
        if twin := next((other for other in entries if other != name and entries[other].overlaps(entry)), None):
            raise InputError(f"models/{name}.yml and models/{twin}.yml share a title or a repository.", "Merge them.")
        if taken := [own.title for own in packaged_entries() if entry.overlaps(own) or own.answers_to(entry.title)]:
            found[f"models/{name}"] = ", ".join(taken)
    return found


def _spare_stack(name: str, file: str) -> None:
    if name == PICK_NAME or is_stored_somewhere(name):
        cause = f"{file} would take the name {name} from a stack of yours, which `up {name}` would then replace."
        raise InputError(cause, "Ask its author for another name, or change it in a copy of the catalog.")


def _taken(what: str, owner: AddedCatalog) -> InputError:
    return InputError(f"The catalog {owner.name} already has {what}.", f"qwenstack catalog remove {owner.name}")


def demands(catalog: AddedCatalog) -> Iterator[str]:
    """What a catalog on trial does beyond the limits. Raises if something in it does not work."""
    yield from (f"images: {image}, which is not official" for image in catalog.images if not is_official(image))
    recipes = catalog.files("recipes")
    for name, file in recipes.items():
        if (parent := parent_of(file)) not in (None, *recipes, *builtin_names()):
            raise InputError(f"recipes/{name}.yml extends {parent!r}.", "Extend a built-in recipe, or one beside it.")
    for name, file in recipes.items():
        with _blaming(f"recipes/{name}.yml"):
            yield from (f"recipes/{name} sets {setting}" for setting in _beyond_limits(name, file))
    for name, entry in entries_in(catalog).items():
        with _blaming(f"models/{name}.yml"):
            _check_model(entry, [*recipes, *builtin_names()])


def _beyond_limits(name: str, file: Path) -> Iterator[str]:
    checked(recipe := load_recipe(file))
    if recipe.name != name:
        raise InputError(f"It calls its stack {recipe.name}.", "Leave `name` out; the file's name is the stack's.")
    packaged = [layer.file for layer in file_layers(file) if layer.is_built_in and layer.file]
    return beyond_limits(recipe, load_recipe(packaged[-1]).to_data() if packaged else {})


def _check_model(entry: ModelEntry, recipes: list[str]) -> None:
    if entry.family not in family_titles():
        raise InputError(f"There is no family {entry.family!r}.", f"Use one of: {', '.join(family_titles())}.")
    for aim, score in entry.scores.items():
        scale = next(own.scores[aim].benchmark for own in packaged_entries() if aim in own.scores)
        if score.benchmark != scale:
            raise InputError(f"Its score for {aim} cannot be compared with the others.", f"Give one on {scale}.")
    for pick in entry.picks:
        if pick.recipe not in recipes:
            raise InputError(f"There is no recipe {pick.recipe!r}.", "Name a built-in one, or one of this catalog.")
        _check_pick(entry, pick)


def _check_pick(entry: ModelEntry, pick: Pick) -> None:
    """Every choice sizes every pick, so one that cannot be sized would stop them all."""
    base, host = load_recipe(pick.recipe), described_host(["80"], "128")
    models = models_for(host, ask_hub=False)
    if base.uses_gpu == (pick.hosts == "cpu"):
        uses = "needs a GPU" if base.uses_gpu else "uses no GPU"
        raise InputError(f"{pick.recipe} {uses}, and is picked for `hosts: {pick.hosts}`.", "Change one of the two.")
    for repository in pick.repositories:
        weights, quants = "gguf" if repository in entry.gguf else "safetensors", known_quants(repository)
        if engine_for(base).weights != weights or not quants:
            raise InputError(f"{repository} lists nothing that {pick.recipe} can serve.", "Name another recipe.")
        for quant in quants:
            plan(recipe := with_changes(base, quant.changes), host, models)
            if too_old := errors_in(support_findings(recipe, host, models)):
                raise InputError.from_findings(too_old)


@contextmanager
def _blaming(file: str) -> Iterator[None]:
    try:
        yield
    except QwenstackError as error:
        named = (
            each if file in each.cause else replace(each, cause=f"{file}: {each.cause}") for each in error.findings
        )
        raise InputError.from_findings(named) from None
