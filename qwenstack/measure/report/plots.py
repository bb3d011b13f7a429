"""The page's plots, as numbers. The template draws them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from qwenstack.facts.knobs import point_text
from qwenstack.facts.results import Measurement, Spread
from qwenstack.measure.report.setup import legends
from qwenstack.measure.report.tables import run_label, shown
from qwenstack.measure.report.turns import TurnMedians, steps
from qwenstack.state.runs import Run


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    error: float = 0.0
    tip: str = ""
    text: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    colour: int
    dots: list[Dot]
    style: str = "both"
    """`line`, `dots`, `crosses` or `both`, which is a line with dots."""


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    smallest_x_step: float = 1.0

    @property
    def x_ticks(self) -> list[float]:
        return ticks(max(dot.x for series in self.series for dot in series.dots), self.smallest_x_step)

    @property
    def y_ticks(self) -> list[float]:
        return ticks(max(dot.y + dot.error for series in self.series for dot in series.dots))


def ticks(highest: float, smallest_step: float = 0.001) -> list[float]:
    """Round numbers from zero to just past `highest`."""
    rough = max(highest / 6, smallest_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [round(step * index, 6) for index in range(max(0, math.floor(highest / step)) + 2)]


def plots(runs: list[Run]) -> list[Plot]:
    depth, speed = "tokens in the context", "tokens/s"
    generation = _lines(runs, lambda rows: _by_depth(rows, lambda row: row.generation_speed))
    prompt = _lines(runs, lambda rows: _by_depth(rows, lambda row: row.prompt_speed))
    found = [
        Plot("Generation speed against depth", depth, speed, generation),
        Plot("Prompt speed against depth", depth, speed, prompt),
        Plot("Throughput against latency", "median seconds a request", speed, _lines(runs, _by_load), 0.001),
        Plot("An agent's wait against depth", depth, "seconds", _sessions(runs, lambda step: step.wait)),
        Plot("An agent's generation speed", depth, speed, _sessions(runs, lambda step: step.generation_speed)),
        *(Plot(f"Tuning history: {run_label(run)}", "trial", speed, _history(run)) for run in runs),
    ]
    return [plot for plot in found if plot.series]


def _lines(runs: list[Run], place: Callable[[list[Measurement]], list[Dot]]) -> list[Series]:
    lines, named = [], legends([run for run in runs if run.speeds])
    for colour, (label, speeds) in enumerate((shown(named[run.id]), run.speeds) for run in runs if run.speeds):
        fresh = [row for row in speeds.measurements if not row.case.warm]
        fresh.sort(key=lambda row: (row.case.length, row.case.concurrency))
        lines.append(Series(label, colour, place(fresh)))
    return [line for line in lines if line.dots]


def _sessions(runs: list[Run], figure: Callable[[TurnMedians], float | None]) -> list[Series]:
    """Of the sessions that had the server to themselves."""
    runs = [run for run in runs if run.session]
    lines, named = [], legends(runs)
    for colour, run in enumerate(runs):
        dots = [
            Dot(step.prompt_tokens, value, tip=f"turn {step.number}: {value:.2f}, {step.cached_share:.0%} cached")
            for step in steps(run.session)
            if step.concurrency == 1 and (value := figure(step))
        ]
        lines.append(Series(shown(named[run.id]), colour, dots))
    return [line for line in lines if line.dots]


def _by_depth(rows: list[Measurement], figure: Callable[[Measurement], Spread | None]) -> list[Dot]:
    return [
        Dot(row.case.depth + row.case.prompt, speed.mean, speed.deviation, f"{row.case.label}: {speed.mean:.1f}")
        for row in rows
        if (speed := figure(row)) and row.case.concurrency == 1
    ]


def _by_load(rows: list[Measurement]) -> list[Dot]:
    """Concurrency is varied on the shortest case."""
    return [
        Dot(row.latency.p50, total.mean, total.deviation, row.case.label, f"x{row.case.concurrency}")
        for row in rows
        if (total := row.throughput) and row.latency and row.case.length == rows[0].case.length
    ]


def _history(run: Run) -> list[Series]:
    groups: dict[str, list[Dot]] = {}
    for number, trial in enumerate(run.tuning.trials if run.tuning else [], 1):
        if trial.status != "running":
            mean, deviation = (trial.speed.mean, trial.speed.deviation) if trial.speed else (0.0, 0.0)
            group: str = "repeat" if trial.repeat and trial.status == "passed" else trial.status
            groups.setdefault(group, []).append(Dot(number, mean, deviation, shown(point_text(trial.point))))
    best = list(accumulate(groups.get("passed", []), lambda best, dot: Dot(dot.x, max(best.y, dot.y))))
    series = [Series("best so far", 0, best, "line")]
    for colour, group in enumerate(("passed", "wrong", "repeat", "crashed", "slower", "pruned")):
        style = "crosses" if group in {"wrong", "crashed", "pruned"} else "dots"
        series.append(Series(group, colour, groups.get(group, []), style))
    return [one for one in series if one.dots]
