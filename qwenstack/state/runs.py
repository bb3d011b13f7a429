"""Runs of check, bench and tune: one JSON file each."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, Field, ValidationError

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.results import CheckResult, Record, Speeds, Tuning
from qwenstack.facts.sessions import Session
from qwenstack.findings import Finding
from qwenstack.plain import map_texts
from qwenstack.redaction import redact
from qwenstack.state.files import read_json, write_json
from qwenstack.state.paths import state_dir

RUN_VERSION = 1


class Subject(Record):
    """What was measured. A bare URL has no recipe or image, and a host only if it is this machine."""

    name: str
    model: str = ""
    recipe: dict[str, Any] | None = None
    image_id: str | None = None
    host: dict[str, Any] | None = None
    engine: str = ""
    """Its name and version. This and the model's file are the server's own word, and empty if it gave none."""
    model_file: str = ""


class Run(Record):
    id: str = Field(default_factory=lambda: secrets.token_hex(4), pattern=r"^\w+$")
    created: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: Literal["check", "bench", "native", "tune"]
    subject: Subject
    checks: list[CheckResult] = Field(default_factory=list)
    speeds: Speeds | None = None
    tuning: Tuning | None = None
    session: Session | None = None
    """Of `bench --agent` and `check --soak`."""

    @property
    def failures(self) -> list[Finding]:
        found = [*(check.finding for check in self.checks), self.speeds.failure if self.speeds else None]
        return [finding for finding in found if finding]

    def to_json(self) -> dict[str, Any]:
        return {"version": RUN_VERSION, **map_texts(self.model_dump(mode="json"), redact)}


def _folder() -> Path:
    return state_dir() / "runs"


def run_files() -> list[Path]:
    return sorted(_folder().glob("*.json"))


def save_run(run: Run) -> None:
    write_json(_folder() / f"{run.id}.json", RUN_VERSION, run.to_json())


def keep_run(run: Run, report: Callable[[str], None]) -> Run:
    """Store a finished run. A full disk must not keep its result from being shown."""
    try:
        save_run(run)
        report(f"stored as run {run.id}")
    except QwenstackError as error:
        report(f"warning: the run is not stored. {error.cause}")
    return run


def load_runs(report: Callable[[str], None]) -> list[Run]:
    """Oldest first. A file that cannot be read is reported and left alone; it does not hide the others."""
    runs = []
    for path in run_files():
        try:
            runs.append(Run.model_validate(read_json(path, RUN_VERSION)))
        except QwenstackError as error:
            report(f"warning: left out: {error.cause}")
        except ValidationError:
            report(f"warning: left out: {path} is not a stored run.")
    return sorted(runs, key=lambda run: run.created)


def select_runs(runs: list[Run], selectors: list[str]) -> list[Run]:
    """Each selector is a run's id or the start of one, a stack's name for all its runs, or `last`."""
    chosen: dict[str, Run] = {}
    for selector in selectors:
        found = runs[-1:] if selector == "last" else [run for run in runs if run.subject.name == selector]
        if not found:
            found = [run for run in runs if run.id.startswith(selector.lower())]
            if len(found) != 1:
                cause = f"{selector!r} matches {len(found) or 'no'} stored runs."
                raise InputError(cause, "`qwenstack report` lists their ids.")
        chosen |= {run.id: run for run in found}
    return list(chosen.values())
