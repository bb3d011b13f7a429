"""`fit`: the memory that a recipe takes, and its speed, on the Docker host, or on a described machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qwenstack.engines import checked
from qwenstack.engines.plan import situation
from qwenstack.errors import InputError, QwenstackError
from qwenstack.hub.lookup import models_for
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.calibration import calibrated
from qwenstack.sizing.report import FitReport, report_on
from qwenstack.stack.benched import benched_on
from qwenstack.stack.hosts import Hardware
from qwenstack.stack.prepare import prepare

_FASTEST_RAM = 1500


def fit(
    recipe: Recipe | str | Path | None = None,
    *,
    gpus: Sequence[str | float] | float = (),
    ram: str | float | None = None,
    ram_bandwidth: float | None = None,
) -> FitReport:
    """`gpus` are card names or GiB, `ram` is GiB, and `ram_bandwidth` GB a second.

    Without a recipe, one is picked. A recipe that does not fit is a result, not an error.
    """
    if ram_bandwidth is not None and not 1 <= ram_bandwidth <= _FASTEST_RAM:
        raise InputError(
            f"--ram-bandwidth {ram_bandwidth:g} is not between 1 and {_FASTEST_RAM} GB a second.",
            "Multiply the RAM's speed by its channels and by 0.008: two channels of DDR5-6000 give 96.",
        )
    cards = [str(gpus)] if isinstance(gpus, str | int | float) else [str(gpu) for gpu in gpus]
    target = Hardware(cards, None if ram is None else str(ram))
    recipe = recipe if isinstance(recipe, Recipe) else prepare(recipe, target=target)
    checked(recipe)
    host = target.host(recipe.name, needs_gpus=recipe.uses_gpu)
    models = models_for(host)
    report = report_on(recipe, host, models, ram_bandwidth)
    if report.limits is None and report.fits:
        cause = f"The host's memory is not known: {host.gpu_problem or 'its size is not reported'}"
        fix = "Give its RAM too, such as --ram 64." if cards else "Describe the machine, such as --gpu 16 --ram 64."
        raise QwenstackError(f"{cause}.", fix, code="gpu-unknown")
    if report.speed and not cards and ram is None:  # a run says nothing about a machine that is only described
        now, offline = situation(recipe, host, models), models_for(host, ask_hub=False)
        return replace(report, speed=calibrated(now, report.speed, benched_on(host), offline, ram_bandwidth))
    return report
