from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import AimOption, Desktop, Gpus, Ram, Streams
from qwenstack.cli.options import AsJson

_FILE = typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")


def command(
    file: Annotated[Path, _FILE] = Path("qwenstack.yml"),
    gpus: Gpus = None,
    ram: Ram = None,
    aim: AimOption = None,
    streams: Streams = None,
    desktop: Desktop = None,
    row: Annotated[int, typer.Option("--pick", metavar="N", min=1, help="Take row N of the table.")] = 1,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pick a model and its settings for this host, show the runners-up, and write a short recipe."""
    import shlex

    from qwenstack.cli.choice_output import ChosenRecipe
    from qwenstack.preparing.hosts import Hardware
    from qwenstack.preparing.init import init
    from qwenstack.state.output_file import OutputFile

    target = OutputFile(file)
    path = None if target.is_stream else target.path
    hardware = Hardware(gpus or (), ram, aim, desktop, streams)
    choice = init(target if path or not as_json else None, hardware, row=row, force=force, report=output.progress)
    if path:
        output.progress("\n".join([*choice.lines(), f"Wrote {path}. Start it: qwenstack up {shlex.quote(str(path))}"]))
    if as_json:
        output.json(ChosenRecipe.of_choice(choice, path))
