import sys
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import AimOption, Desktop, Gpus, Ram, Streams
from qwenstack.cli.options import AsJson, EngineFlags, OptionalRecipe, SetOption, recipe_or_default


def command(
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    settings: SetOption = None,
    gpus: Gpus = None,
    ram: Ram = None,
    ram_bandwidth: Annotated[
        float | None,
        typer.Option(metavar="GB/S", help="The RAM's bandwidth, for the speed of weights that stay there."),
    ] = None,
    aim: AimOption = None,
    streams: Streams = None,
    desktop: Desktop = None,
    as_json: AsJson = False,
) -> None:
    """Show a recipe's memory, whether it fits, and how fast it will be. Exits 1 when it does not fit.

    It sizes for the Docker host, unless --gpu describes another machine. Without a RECIPE or a qwenstack.yml,
    it shows what `init` would pick. No weights are read or downloaded.
    """
    from qwenstack.preparing.fit import fit
    from qwenstack.preparing.hosts import Hardware
    from qwenstack.preparing.prepare import prepare

    recipe, engine_flags = recipe_or_default(recipe, engine_flags)
    target = Hardware(gpus or (), ram, aim, desktop, streams)
    prepared = prepare(recipe, settings, engine_flags, report=output.progress, target=target)
    report = fit(prepared, gpus=gpus or (), ram=ram, ram_bandwidth=ram_bandwidth, streams=streams)
    if as_json:
        from qwenstack.cli.fit_output import Fit

        output.json(Fit.of_report(report))
    else:
        output.data("\n".join(report.lines("█" if "utf" in sys.stdout.encoding.lower() else "#")))
        output.findings(report.findings, to_stdout=True)
    raise typer.Exit(0 if report.fits else 1)
