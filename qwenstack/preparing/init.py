"""`init`: picks a model and its settings for a host, and writes them as a short recipe."""

from contextlib import suppress
from pathlib import Path

from qwenstack.errors import InputError, QwenstackError
from qwenstack.hub.lookup import Models
from qwenstack.loading import load_recipe, recipe_text
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.identity import in_place_of, new_pick_name, recipe_data, stored_pick
from qwenstack.progress import Report, silent
from qwenstack.recipe.default import DEFAULT_RECIPE, PICKED_FOR_HOST
from qwenstack.recipe.layers import name_from_file
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.choice import Choice
from qwenstack.sizing.choose import choose
from qwenstack.state.output_file import OutputFile


def init(
    file: OutputFile | None, hardware: Hardware, *, row: int = 1, force: bool = False, report: Report = silent
) -> Choice:
    """Pick a recipe, and write it to `file` if there is one. Only `force` replaces a file that exists."""
    path = file.path if file and not file.is_stream else None
    if path and path.is_file() and not force:
        raise InputError(f"{path} exists already.", "Name another file with -o, or replace it with --force.")
    name, earlier = _stack_of(path)
    choice = choose(hardware.host(name), Models(ask_hub=False), hardware.preferences(), row=row)
    if file:
        comments = "".join(f"# {' '.join(reason.split())}\n" for reason in choice.reasons)
        # The folder's own recipe stands for the same stack as a pick of `up`. Another file's name is its stack's.
        is_default = path is not None and path.name == DEFAULT_RECIPE
        named = {"name": name, "picked_for": PICKED_FOR_HOST} if is_default else {}
        data = in_place_of(earlier, recipe_data(choice) | named, report)
        file.write(comments + recipe_text(data), report)
    return choice


def _stack_of(path: Path | None) -> tuple[str | None, Recipe | None]:
    """The name of the stack that the file will start, and the recipe that it replaces."""
    if path is None:
        return None, None
    with suppress(QwenstackError):  # the file is new, or no recipe
        earlier = load_recipe(path)
        return earlier.name, earlier
    if path.name != DEFAULT_RECIPE:
        return name_from_file(path), None
    earlier_pick = stored_pick(None)
    return earlier_pick.name if earlier_pick else new_pick_name(), earlier_pick
