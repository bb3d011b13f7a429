from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import Gpus, Ram
from qwenstack.cli.options import AsJson

_FILE = typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")


def command(
    file: Annotated[Path, _FILE] = Path("qwenstack.yml"),
    gpus: Gpus = None,
    ram: Ram = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pick and size a recipe for this host, and write it as a short file."""
    import shlex

    from qwenstack.cli.json_outputs import ChosenRecipe
    from qwenstack.errors import InputError
    from qwenstack.hub.lookup import Models
    from qwenstack.loading import recipe_text
    from qwenstack.recipe.layers import name_from_file
    from qwenstack.sizing.choose import choose
    from qwenstack.stack.hosts import target_host
    from qwenstack.state.output_file import OutputFile

    target = OutputFile(file)
    file, to_stdout = target.path, target.is_stream
    if not to_stdout and file.is_file() and not force:
        raise InputError(f"{file} exists already.", "Name another file with -o, or replace it with --force.")
    choice = choose(
        target_host(gpus or (), ram, None if to_stdout else name_from_file(str(file))), Models(ask_hub=False)
    )
    comments = "".join(f"# {' '.join(reason.split())}\n" for reason in choice.reasons)
    text = comments + recipe_text({"extends": choice.extends} | choice.changes)
    if not to_stdout:
        target.write(text, output.progress)
        output.progress("\n".join([*choice.reasons, f"Wrote {file}. Start it: qwenstack up {shlex.quote(str(file))}"]))
    if as_json:
        output.json(ChosenRecipe.of(choice, file=None if to_stdout else file))
    elif to_stdout:
        target.write(text)
