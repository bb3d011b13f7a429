from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, EngineFlags, OptionalRecipe, SetOption, recipe_or_default


def command(
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    settings: SetOption = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also look for the GPU from a container.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check Docker, the driver, the GPUs, memory, disk, the port and the token. Exits 1 on an error.

    Without a RECIPE, it checks the one that `up` would pick.
    """
    from qwenstack.cli.json_outputs import Checkup
    from qwenstack.doctor.examine import doctor
    from qwenstack.errors import InputError
    from qwenstack.findings import errors_in
    from qwenstack.preparing.prepare import prepare
    from qwenstack.stack.resolve import with_exported_address

    recipe, engine_flags = recipe_or_default(recipe, engine_flags)
    if settings and not recipe:
        raise InputError("--set changes a recipe, and none is named.", "Name one: qwenstack doctor cpu-demo --set ...")
    loaded = with_exported_address(prepare(recipe, settings, engine_flags, report=output.progress)) if recipe else None
    result = doctor(loaded, deep=deep, report=output.progress)
    is_ok = not errors_in(result.findings)
    if as_json:
        output.json(Checkup.of(result, ok=is_ok, recipe=result.recipe and result.recipe.name))
    else:
        output.findings(result.findings, to_stdout=True)
    raise typer.Exit(0 if is_ok else 1)
