from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import AimOption, Desktop, Gpus, Ram
from qwenstack.cli.options import AsJson

_FILE = typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")


def command(
    file: Annotated[Path, _FILE] = Path("qwenstack.yml"),
    gpus: Gpus = None,
    ram: Ram = None,
    aim: AimOption = None,
    desktop: Desktop = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pick a model and its settings for this host, show the runners-up, and write a short recipe."""
    import shlex

    from qwenstack.cli.choice_output import ChosenRecipe
    from qwenstack.errors import InputError
    from qwenstack.hub.lookup import Models
    from qwenstack.loading import recipe_text
    from qwenstack.recipe.layers import name_from_file
    from qwenstack.sizing.choose import choose
    from qwenstack.stack.hosts import Hardware
    from qwenstack.state.output_file import OutputFile

    target = OutputFile(file)
    file, to_stdout = target.path, target.is_stream
    if not to_stdout and file.is_file() and not force:
        raise InputError(f"{file} exists already.", "Name another file with -o, or replace it with --force.")
    wanted = Hardware(gpus or (), ram, aim, desktop)
    choice = choose(
        wanted.host(None if to_stdout else name_from_file(str(file))), Models(ask_hub=False), wanted.preferences()
    )
    comments = "".join(f"# {' '.join(reason.split())}\n" for reason in choice.reasons)
    text = comments + recipe_text({"extends": choice.extends} | choice.changes)
    if not to_stdout:
        target.write(text, output.progress)
        output.progress("\n".join([*choice.lines(), f"Wrote {file}. Start it: qwenstack up {shlex.quote(str(file))}"]))
    if as_json:
        output.json(ChosenRecipe.of_choice(choice, None if to_stdout else file))
    elif to_stdout:
        target.write(text)
