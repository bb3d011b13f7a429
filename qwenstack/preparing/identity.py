"""What a picked stack keeps when its model changes, so that its key and its clients go on working."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count

from qwenstack.engines.values import Fields
from qwenstack.errors import QwenstackError
from qwenstack.loading import load_recipe
from qwenstack.progress import Report
from qwenstack.recipe.default import PICKED_FOR_HOST
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.choice import Choice
from qwenstack.state.stacks import load_record, stored_names

PICK_NAME = "qwen"
_PICK_PORT = 8080
_KEPT = {"name", "port", "bind", "publish", "require_api_key", "addons", "labels", "networks", "service"}


def recipe_data(choice: Choice) -> Fields:
    """Every model gets the same port, whichever recipe serves it."""
    return {"extends": choice.extends, "port": _PICK_PORT} | choice.changes


def stored_pick(name: str | None) -> Recipe | None:
    """The stack of this name if its recipe was picked. Without a name, the one whose model was picked too."""
    for recipe in _stored_recipes():
        if recipe.picked_for and (recipe.name == name if name else recipe.picked_for == PICKED_FOR_HOST):
            return recipe
    return None


def new_pick_name() -> str:
    """`qwen`, unless the user has a stack of that name, which a pick must not replace."""
    taken = {recipe.name for recipe in _stored_recipes()}
    return next(name for name in chain([PICK_NAME], (f"{PICK_NAME}-{n}" for n in count(2))) if name not in taken)


def _stored_recipes() -> Iterator[Recipe]:
    from qwenstack.runtime.daemon import current_key  # Docker's SDK is slow to import

    with suppress(QwenstackError):
        key = current_key()
        for name in stored_names(key):
            with suppress(QwenstackError):
                yield from filter(None, [load_record(key, name)])


def in_place_of(earlier: Recipe | None, data: Fields, report: Report) -> Fields:
    """This recipe at the earlier one's address. It also answers to the earlier model's names, which clients use."""
    if earlier is None:
        return data
    new = load_recipe(data)
    if new.context and earlier.context and new.context < earlier.context:
        report(f"The context is now shorter, so set clients up again: qwenstack connect CLIENT {earlier.name} --write")
    kept = {key: value for key, value in earlier.to_data().items() if key in _KEPT}
    return data | kept | {"served_names": list(dict.fromkeys([new.served_name, *earlier.served_names]))}
