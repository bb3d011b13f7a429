import sys

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import Gpus, Ram
from qwenstack.cli.options import AsJson, EngineFlags, RecipeArgument, Settings


def command(
    recipe: RecipeArgument,
    engine_flags: EngineFlags = None,
    settings: Settings = None,
    gpus: Gpus = None,
    ram: Ram = None,
    as_json: AsJson = False,
) -> None:
    """Show the memory that a recipe takes, and whether it fits. Exits 1 when it does not.

    It sizes for the Docker host, unless --gpu describes another machine. No weights are read or downloaded.
    """
    from qwenstack.engines import checked
    from qwenstack.errors import QwenstackError
    from qwenstack.hub.lookup import models_for
    from qwenstack.sizing.report import report_on
    from qwenstack.stack.hosts import target_host
    from qwenstack.stack.prepare import requested_recipe

    loaded = requested_recipe(recipe, settings, engine_flags, output.progress)
    checked(loaded)
    host = target_host(gpus or (), ram, loaded.name, needs_gpus=loaded.uses_gpu)
    report = report_on(loaded, host, models_for(host))
    if report.limits is None and report.plan.fits:
        cause = f"The host's memory is not known: {host.gpu_problem or 'its size is not reported'}"
        raise QwenstackError(f"{cause}.", "Describe the machine, such as --gpu 16 --ram 64.", code="gpu-unknown")
    if as_json:
        from qwenstack.cli.fit_output import Fit

        output.json(Fit.of_report(report))
    else:
        output.data("\n".join(report.lines("█" if "utf" in sys.stdout.encoding.lower() else "#")))
        output.findings(report.findings, to_stdout=True)
    raise typer.Exit(0 if report.plan.fits else 1)
