from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson
from qwenstack.errors import InputError
from qwenstack.findings import errors_in


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The file to read; - for stdin.")],
    variables: Annotated[
        list[str] | None,
        typer.Option("--var", metavar="NAME=VALUE", help="Give a variable of the file a value; repeats."),
    ] = None,
    pick: Annotated[
        str | None, typer.Option(metavar="NAME|NUMBER", help="Which service or command, if there are several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a launch command or a Compose file into a recipe, without running it.

    It also reads a script, a llama-swap config or a preset file.
    """
    from qwenstack.cli.json_outputs import ImportedRecipe
    from qwenstack.importing.command import import_file
    from qwenstack.loading import recipe_text

    pairs = [variable.partition("=") for variable in variables or []]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError("--var takes NAME=VALUE.", "Write, for example, --var MODEL=Qwen/Qwen3.6-35B-A3B-FP8")
    imported = import_file(file, {name: value for name, _, value in pairs}, pick)
    failed = bool(errors_in(imported.findings))
    if as_json:
        output.json(ImportedRecipe(ok=not failed, recipe=imported.data, findings=imported.findings))
    else:
        output.data(recipe_text(imported.data), end="")
        output.findings(imported.findings)
    raise typer.Exit(int(failed))
