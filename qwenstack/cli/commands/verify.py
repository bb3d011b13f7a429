from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, EngineFlags, SetOption
from qwenstack.errors import InputError


def command(
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="An image on the Docker host.")],
    engine_flags: EngineFlags = None,
    source: Annotated[
        str | None, typer.Option("--recipe", metavar="RECIPE", help="Check every flag of this recipe instead.")
    ] = None,
    settings: SetOption = None,
    as_json: AsJson = False,
) -> None:
    """Read an image's version and GPU architectures, and check its cache types or flags."""
    from qwenstack.building.verify import first_fork, verify
    from qwenstack.cli.json_outputs import Verification
    from qwenstack.images.request import checked_image_name
    from qwenstack.images.support import cache_types
    from qwenstack.preparing.prepare import prepare
    from qwenstack.runtime.daemon import connect

    if not source and (settings or engine_flags):
        raise InputError("Settings and engine flags change a recipe, and none is named.", "Add --recipe RECIPE.")
    recipe = prepare(source, settings, engine_flags, report=output.progress) if source else None
    verdict = verify(checked_image_name(image), connect(), recipe)
    if as_json:
        output.json(
            Verification.of(
                verdict,
                image=image,
                cache_types=cache_types(verdict.options),
                cuda_version=verdict.cuda.version,
                architectures=sorted(verdict.cuda.code.machine_code),
                ptx_architectures=sorted(verdict.cuda.code.ptx),
            )
        )
    else:
        if verdict.version:
            output.data(f"{image} holds {verdict.contents((recipe or first_fork()).engine)}.")
        if verdict.ok:
            types = f"{', '.join(first_fork().cache_types)} for the K and V caches"
            output.data(f"{image} takes {f'every flag of {recipe.name}' if recipe else types}.")
        output.findings(verdict.findings, to_stdout=True)
    raise typer.Exit(0 if verdict.ok else 1)
