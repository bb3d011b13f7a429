"""The stored `bench` runs that were measured on a given machine."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from qwenstack.errors import QwenstackError
from qwenstack.facts.host import GIB, Host
from qwenstack.loading import recipe_from_data
from qwenstack.progress import silent
from qwenstack.sizing.calibration import Benched
from qwenstack.state.runs import load_runs


def benched_on(host: Host) -> Iterator[Benched]:
    """Newest first. A run of a bare URL has no recipe, so nothing says what it should have reached."""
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
