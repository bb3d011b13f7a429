"""Runs as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from qwenstack.facts.results import Measurement, Percentiles, Spread
from qwenstack.measure.report.conclusion import change, conclusion
from qwenstack.measure.report.setup import differing_settings, setup_of
from qwenstack.measure.report.turns import cache_notes, steps
from qwenstack.redaction import printable, shareable
from qwenstack.state.runs import Run, Subject


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def _table(title: str, header: list[str], rows: list[list[str]], notes: Sequence[str] = ()) -> Table:
    """Columns that say nothing are dropped, and a server's text is kept from driving the terminal."""
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    cells = [[shown(row[column]) for column in kept] for row in rows]
    return Table(title, [shown(header[column]) for column in kept], cells, [shown(note) for note in notes])


def shown(text: str) -> str:
    return printable(shareable(text), "?")


def run_label(run: Run) -> str:
    return shown(f"{run.subject.name} {run.id}")


def spread_text(spread: Spread | None) -> str:
    if spread is None:
        return ""
    return f"{spread.mean:.1f}" + (f" +/-{spread.deviation:.1f}" if len(spread.samples) > 1 else "")


def _milliseconds(times: Percentiles | None) -> str:
    return "/".join(f"{seconds * 1000:.0f}" for seconds in (times.p50, times.p90, times.p99)) if times else ""


def _change(now: Spread | None, first: Spread | None) -> str:
    if not now or not first or now is first:
        return ""
    return f" ({share:+.0%})" if (share := change(now, first)) else " (same)"


def _outcome(run: Run) -> str:
    if run.tuning:
        return f"{len(run.tuning.trials)} trials" + ("" if run.tuning.verdict else ", unfinished")
    if run.speeds and run.session:
        return f"{len(run.session.turns)} turns" + (f", cache {run.session.cache}" if run.session.cache else "")
    if run.speeds:
        return f"{len(run.speeds.measurements)} cases"
    return f"{sum(check.status == 'pass' for check in run.checks)} passed, {len(run.failures)} failed"


def _hardware(run: Run) -> str:
    host = run.subject.host or {}
    return str(host.get("summary", ""))


def index_table(runs: list[Run]) -> Table:
    rows = [
        [
            run.id,
            run.created.astimezone().strftime("%Y-%m-%d %H:%M"),
            run.kind,
            run.subject.name,
            run.subject.model,
            (run.subject.image_id or "").removeprefix("sha256:")[:12],
            _hardware(run),
            _outcome(run),
        ]
        for run in runs
    ]
    return _table("Runs", ["run", "when", "kind", "name", "model", "image", "host", "outcome"], rows)


def setup_table(runs: list[Run]) -> Table:
    """Runs of the same set-up share a row."""
    ids: dict[tuple[str, ...], list[str]] = {}
    for run in runs:
        ids.setdefault(tuple(setup_of(run.subject).values()), []).append(run.id)
    rows = [[" ".join(same), *setup] for setup, same in ids.items() if any(setup)]
    return _table("What was measured", ["run", *setup_of(Subject(name=""))], rows)


def settings_table(runs: list[Run]) -> Table:
    rows = [[key, *by_run.values()] for key, by_run in differing_settings(runs).items()]
    return _table("Settings that differ", ["setting", *(run.id for run in runs if run.subject.recipe)], rows)


def check_table(runs: list[Run]) -> Table:
    rows = [
        [run_label(run) if len(runs) > 1 else "", check.name, check.status, f"{check.seconds:.1f}", check.detail]
        for run in runs
        for check in run.checks
    ]
    return _table("Checks", ["run", "check", "result", "seconds", "detail"], rows)


def speed_table(runs: list[Run]) -> Table:
    """The same case of several runs stands together, each with its change from the first."""
    cases: dict[str, list[tuple[Run, Measurement]]] = {}
    notes = []
    for run in runs:
        if not run.speeds:
            continue
        for measurement in run.speeds.measurements:
            cases.setdefault(measurement.case.label, []).append((run, measurement))
        peak = run.speeds.peak_gpu_mib
        said = [*run.speeds.notes, *([f"Peak GPU memory: {peak} MiB."] if peak else [])]
        notes += [f"{run.id}: {note}" if len(runs) > 1 else note for note in said]
    rows = [
        [
            label,
            run_label(run) if len(runs) > 1 else "",
            spread_text(row.prompt_speed) + _change(row.prompt_speed, same[0][1].prompt_speed),
            spread_text(row.generation_speed) + _change(row.generation_speed, same[0][1].generation_speed),
            spread_text(row.throughput) + _change(row.throughput, same[0][1].throughput),
            _milliseconds(row.time_to_first_token),
            _milliseconds(row.latency),
            "" if row.acceptance is None else f"{row.acceptance:.0%}",
        ]
        for label, same in cases.items()
        for run, row in same
    ]
    header = ["case", "run", "prompt t/s", "generation t/s", "total t/s", "first token ms", "latency ms", "accepted"]
    if any(row[5] for row in rows):
        notes.append("Times are p50/p90/p99; +/- is one standard deviation.")
    if any("(same)" in cell for row in rows for cell in row):
        notes.append("(same) is a difference that the noise explains.")
    return _table("Speed", header, rows, notes)


def session_table(run: Run) -> Table:
    rows = [
        [
            str(step.number),
            str(step.concurrency) if run.checks else "",
            f"{step.prompt_tokens:.0f}",
            f"{step.cached_share:.0%}",
            f"{step.wait:.2f}",
            f"{step.generation_speed:.1f}" if step.generation_speed else "",
        ]
        for step in steps(run.session)
    ]
    header = ["turn", "at once", "prompt tokens", "from cache", "wait s", "generation t/s"]
    notes = ["Each row is the median of its sessions."] if run.checks else cache_notes(run.session)
    return _table(f"Turns of {run_label(run)}", header, rows, notes)


def trial_table(run: Run) -> Table:
    trials = run.tuning.trials if run.tuning else []
    knobs = list(dict.fromkeys(knob for trial in trials for knob in trial.point))
    rows = [
        [
            f"{number} (repeat)" if trial.repeat else str(number),
            *(trial.point.get(knob, "") for knob in knobs),
            spread_text(trial.speed),
            trial.status,
            trial.reason,
        ]
        for number, trial in enumerate(trials, 1)
    ]
    notes = [run.tuning.verdict or "Unfinished: the same command resumes it."] if run.tuning else []
    title = f"Tuning {run_label(run)} for {run.tuning.goal if run.tuning else ''}"
    return _table(title, ["trial", *knobs, "t/s", "result", "reason"], rows, notes)


def opening(runs: list[Run]) -> list[str]:
    return [shown(sentence) for sentence in conclusion(runs)]


def comparison(runs: list[Run]) -> list[Table]:
    tables = [
        index_table(runs),
        setup_table(runs),
        settings_table(runs),
        check_table(runs),
        speed_table(runs),
        *map(session_table, runs),
        *map(trial_table, runs),
    ]
    return [table for table in tables if table.rows]
