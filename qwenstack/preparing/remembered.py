"""A stack's name in a recipe's place. It stands for the last recipe that answered under that name."""

import itertools
import os
import re
from pathlib import Path

from qwenstack.errors import InputError, QwenstackError
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.locations import names_a_model
from qwenstack.recipe.schema import STACK_NAME, Recipe
from qwenstack.state.paths import state_dir
from qwenstack.state.pins import lock_path
from qwenstack.state.stacks import LastGood, load_last_good, stored_names

STACK_PREFIX = "stack:"


def stack_meant_by(source: str | Path) -> Recipe | None:
    """None for a built-in recipe or a file, which both win over a stack of their name unless it is `stack:NAME`."""
    text = str(source).strip().lower()
    name = text.removeprefix(STACK_PREFIX)
    if name == text and (is_recipe(source) or not is_stored_somewhere(name)):
        return None
    # Imported here, so that a recipe's file is rendered without Docker or its libraries.
    from qwenstack.runtime.daemon import current_key

    daemon_key = current_key()
    if name in (existing := stored_names(daemon_key)):
        return remembered(daemon_key, name)
    there = f"The stacks are: {', '.join(existing)}." if existing else "Name a built-in recipe or a file."
    raise InputError(f"There is no stack {name} on this Docker host.", there, code="no-stack")


def remembered(daemon_key: str, name: str) -> Recipe:
    """The stack's recipe. If the stack has a key it asks for that one, so a file rendered from it makes no other."""
    good = last_good_of(daemon_key, name)
    return good.recipe.model_copy(update={"require_api_key": True}) if good.had_key else good.recipe


def last_good_of(daemon_key: str, name: str) -> LastGood:
    if (good := load_last_good(daemon_key, name)) is None:
        raise QwenstackError(
            f"The stack {name} has not answered after an `up` yet, so its recipe is not known.",
            f"Start it from its recipe: qwenstack up RECIPE --name {name}",
            code="no-record",
        )
    return good


def as_source(name: str) -> str:
    """How to write this stack in a recipe's place."""
    return STACK_PREFIX + name if is_recipe(name) else name


def refuse_stack(source: str) -> None:
    """Raise for a stack or a model, in a command that keeps something beside the recipe's file."""
    if names_a_model(source):
        raise InputError(
            f"{source} is a model, and pins are kept beside a recipe.",
            f"Save its recipe first: qwenstack show {source} > {_unused_file('qwenstack')}",
        )
    if recipe := stack_meant_by(source):
        raise InputError(
            f"{recipe.name} is a stack, and pins are kept beside a recipe.",
            f"Name its recipe, or save one first: qwenstack show {source} > {_unused_file(recipe.name)}",
        )


def _unused_file(stem: str) -> str:
    """A name for a command that is there to be pasted, and whose `>` would overwrite a file."""
    names = (f"{stem}-{number}.yml" if number > 1 else f"{stem}.yml" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def is_recipe(source: str | Path) -> bool:
    return str(source).strip().lower() in named_recipes() or os.path.isfile(source)  # noqa: PTH113 - never raises


def is_stored_somewhere(name: str) -> bool:
    return bool(re.fullmatch(STACK_NAME, name)) and any(state_dir().glob(f"stacks/*/{name}"))


def stack_to_upgrade(source: str | None) -> str | None:
    """The stack that `upgrade` is about, by name. None for a recipe that has a lock, or that has no stack."""
    from qwenstack.runtime.daemon import current_key

    name = source.strip().lower().removeprefix(STACK_PREFIX) if source else None
    if source and is_recipe(source):
        name = None if lock_path(source).exists() else load_recipe(source).name
        return name if name and is_stored_somewhere(name) and name in stored_names(current_key()) else None
    if name is None:
        from qwenstack.runtime.stacks import choose_name

        return choose_name(None, stored_names(current_key()))
    return name if re.fullmatch(STACK_NAME, name) else None
