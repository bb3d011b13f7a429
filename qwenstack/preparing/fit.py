"""`fit`: the memory that a recipe takes, and its speed, on the Docker host, or on a described machine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from qwenstack.engines import checked
from qwenstack.engines.plan import situation_of
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.host import GIB, Host
from qwenstack.findings import errors_in
from qwenstack.hub.lookup import models_for, with_prediction_file
from qwenstack.images.new_enough import support_findings
from qwenstack.loading import recipe_from_data
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.prepare import prepare
from qwenstack.progress import silent
from qwenstack.recipe.members import of_each
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.calibration import Benched, calibrated
from qwenstack.sizing.neighbours import beside_its_encoders
from qwenstack.sizing.report import FitReport, report_on
from qwenstack.state.runs import load_runs

_FASTEST_RAM = 1500


def fit(
    recipe: Recipe | str | Path | None = None,
    *,
    gpus: Sequence[str | float] | float = (),
    ram: str | float | None = None,
    ram_bandwidth: float | None = None,
    streams: int | None = None,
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
    target = Hardware(cards, None if ram is None else str(ram), streams=streams)
    recipe = recipe if isinstance(recipe, Recipe) else prepare(recipe, target=target)
    checked(recipe := with_prediction_file(recipe))
    host = target.host(recipe.name, needs_gpus=recipe.uses_gpu)
    models = models_for(host)
    host = beside_its_encoders(recipe, host, models)
    too_old = of_each(recipe, lambda member: support_findings(member, host, models))
    if errors_in(too_old):
        raise QwenstackError.from_findings(too_old)
    report = report_on(recipe, host, models, ram_bandwidth, streams)
    report = replace(report, findings=[*too_old, *report.findings])
    if report.limits is None and report.fits:
        cause = f"The host's memory is not known: {host.gpu_problem or 'its size is not reported'}"
        fix = "Give its RAM too, such as --ram 64." if cards else "Describe the machine, such as --gpu 16 --ram 64."
        raise QwenstackError(f"{cause}.", fix, code="gpu-unknown")
    if report.speed and not cards and ram is None:  # a run says nothing about a machine that is only described
        situation, offline = situation_of(recipe, host, models), models_for(host, ask_hub=False)
        return replace(report, speed=calibrated(situation, report.speed, _benched_on(host), offline, ram_bandwidth))
    return report


def _benched_on(host: Host) -> Iterator[Benched]:
    """The stored `bench` runs of this machine, newest first. A run of a bare URL has no recipe to compare with."""
    for run in reversed(load_runs(silent)):
        subject = run.subject
        if run.kind == "bench" and run.speeds and subject.recipe and _is_record_of(subject.host or {}, host):
            with suppress(QwenstackError):
                yield Benched(run.id, recipe_from_data(subject.recipe, subject.name), run.speeds.measurements)


def _is_record_of(record: Mapping[str, Any], host: Host) -> bool:
    """The GPUs are not probed for a recipe that needs none, and a new kernel shifts the size of RAM a little."""
    cards = [(gpu.get("name"), gpu.get("uuid")) for gpu in record.get("gpus", ())]
    return (
        all(record.get(fact) == getattr(host, fact) for fact in ("architecture", "threads", "is_remote"))
        and abs((record.get("ram_total") or 0) - (host.ram_total or 0)) < GIB
        and all((gpu.name, gpu.uuid) in cards for gpu in host.gpus)
    )
