"""`fit`: the memory that a recipe takes on the Docker host, or on a described machine."""

from collections.abc import Sequence
from pathlib import Path

from qwenstack.engines import checked
from qwenstack.errors import QwenstackError
from qwenstack.hub.lookup import models_for
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.report import FitReport, report_on
from qwenstack.stack.hosts import target_host
from qwenstack.stack.prepare import prepare


def fit(
    recipe: Recipe | str | Path, *, gpus: Sequence[str | float] | float = (), ram: str | float | None = None
) -> FitReport:
    """`gpus` are card names or GiB, and `ram` is GiB. A recipe that does not fit is a result, not an error."""
    recipe = recipe if isinstance(recipe, Recipe) else prepare(recipe)
    checked(recipe)
    cards = [str(gpus)] if isinstance(gpus, str | int | float) else [str(gpu) for gpu in gpus]
    host = target_host(cards, None if ram is None else str(ram), recipe.name, needs_gpus=recipe.uses_gpu)
    report = report_on(recipe, host, models_for(host))
    if report.limits is None and report.fits:
        cause = f"The host's memory is not known: {host.gpu_problem or 'its size is not reported'}"
        raise QwenstackError(f"{cause}.", "Describe the machine, such as --gpu 16 --ram 64.", code="gpu-unknown")
    return report
