"""Runs as CSV: one row for each check, case, turn or trial."""

import csv
import io
from collections.abc import Iterator

from qwenstack.facts.knobs import point_text
from qwenstack.facts.results import Percentiles, Spread
from qwenstack.measure.report.setup import setup_of
from qwenstack.redaction import shareable
from qwenstack.state.runs import Run

_SPEEDS = ("prompt_speed", "generation_speed", "throughput")
_TIMES = ("time_to_first_token", "latency")
_COLUMNS = (
    *("run", "created", "kind", "name", "model", "image_id", "item", "status", "detail"),
    *("prompt", "generate", "depth", "concurrency", "warm"),
    *(column for speed in (*_SPEEDS, "goal_speed") for column in (speed, f"{speed}_sd")),
    *(f"{time}_{cut}" for time in _TIMES for cut in Percentiles.model_fields),
    *("acceptance", "peak_gpu_mib"),
    *("model_file", "quantisation", "engine", "hardware"),
    *("cached_tokens", "wait", "rewrite"),
)


def to_csv(runs: list[Run]) -> str:
    stream = io.StringIO()
    writer = csv.DictWriter(stream, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    for run in runs:
        about = {"run": run.id, "created": run.created.isoformat(timespec="seconds"), "kind": run.kind}
        about |= run.subject.model_dump(include={"name", "model", "image_id"})
        about |= {name.replace(" ", "_"): text for name, text in setup_of(run.subject).items()}
        writer.writerows({column: _cell(value) for column, value in (about | row).items()} for row in _rows(run))
    return stream.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, quoted or not, unless an apostrophe comes first."""
    if isinstance(value, str):
        return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + shareable(value)
    return round(value, 4) if isinstance(value, float) else value


def _spread(column: str, spread: Spread | None) -> dict[str, object]:
    return {column: spread.mean, f"{column}_sd": spread.deviation} if spread else {}


def _rows(run: Run) -> Iterator[dict[str, object]]:
    for check in run.checks:
        yield {"item": check.name, "status": check.status, "detail": check.detail}
    for trial in run.tuning.trials if run.tuning else []:
        about = {"item": point_text(trial.point), "status": trial.status, "detail": trial.reason}
        yield about | _spread("goal_speed", trial.speed)
    for turn in run.session.turns if run.session else []:
        sizes = {"prompt": turn.prompt_tokens, "generate": turn.completion_tokens}
        figures = turn.model_dump(include={"concurrency", "cached_tokens", "wait", "generation_speed"})
        yield {"item": f"turn {turn.number}", **sizes, **figures}
    if not run.speeds:
        return
    for measurement in run.speeds.measurements:
        row = measurement.case.model_dump()
        row["item"] = row.pop("label")
        for speed in _SPEEDS:
            row |= _spread(speed, getattr(measurement, speed))
        for time in _TIMES:
            row |= {f"{time}_{cut}": seconds for cut, seconds in getattr(measurement, time) or ()}
        yield row | {"acceptance": measurement.acceptance, "peak_gpu_mib": run.speeds.peak_gpu_mib}
