"""`init`: picks a model and its settings for a host, and writes them as a short recipe."""

from qwenstack.errors import InputError
from qwenstack.hub.lookup import Models
from qwenstack.loading import recipe_text
from qwenstack.preparing.hosts import Hardware
from qwenstack.progress import Report, silent
from qwenstack.recipe.layers import name_from_file
from qwenstack.sizing.choose import Choice, choose
from qwenstack.state.output_file import OutputFile


def init(file: OutputFile | None, hardware: Hardware, *, force: bool = False, report: Report = silent) -> Choice:
    """Pick a recipe, and write it to `file` if there is one. Only `force` replaces a file that exists."""
    path = file.path if file and not file.is_stream else None
    if path and path.is_file() and not force:
        raise InputError(f"{path} exists already.", "Name another file with -o, or replace it with --force.")
    host = hardware.host(name_from_file(str(path)) if path else None)
    choice = choose(host, Models(ask_hub=False), hardware.preferences())
    if file:
        comments = "".join(f"# {' '.join(reason.split())}\n" for reason in choice.reasons)
        file.write(comments + recipe_text({"extends": choice.extends} | choice.changes), report)
    return choice
