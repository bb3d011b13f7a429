"""What a choice comes to: its rows, the one that is taken, and the table and sentences that explain them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.facts.models.entries import ModelEntry, Score, model_entries
from qwenstack.facts.setups import PublicSetup
from qwenstack.facts.speed import Speed
from qwenstack.sizing.candidates import Candidate
from qwenstack.tables import aligned


@dataclass(frozen=True, eq=False)
class RankedModel:
    entry: ModelEntry
    score: Score
    candidate: Candidate
    changes: dict[str, Any]
    """Only what differs from the recipe that it extends."""
    is_proven: bool = True
    """Whether this way of running the model may be chosen unasked."""

    @property
    def extends(self) -> str:
        return self.candidate.start.extends

    @property
    def merit(self) -> float:
        """On a scale where one point is one percent of the score."""
        return merit_of(self.score) + self.candidate.merit

    @property
    def rank(self) -> int:
        scores = (score for entry in model_entries() if entry.picks for score in entry.scores.values())
        return 1 + sum(other.benchmark == self.score.benchmark and other.value > self.score.value for other in scores)

    @property
    def reasons(self) -> tuple[str, ...]:
        return (*self.candidate.sizing.reasons, *self.candidate.start.sizing.reasons, *licence_notice(self.entry))


def merit_of(score: Score) -> float:
    return 100 * log(score.value)


def licence_notice(entry: ModelEntry | None) -> list[str]:
    return [entry.licence_notice] if entry and entry.licence_notice else []


@dataclass(frozen=True)
class Choice:
    extends: str
    changes: dict[str, Any] = field(default_factory=dict)
    reasons: tuple[str, ...] = ()
    options: tuple[RankedModel, ...] = ()
    """The rows of the table, the best first."""
    row: int = 1
    """The one that was taken."""
    others: tuple[PublicSetup, ...] = ()
    """The set-ups on other servers that suit the host."""

    def lines(self) -> list[str]:
        if not self.options:
            return list(self.reasons)
        header = ["Row", "Model", "Engine", "Score", "Quant", "Loss", "Context", "Tokens/s", "Download"]
        rows = (_row(number, option, number == self.row) for number, option in enumerate(self.options, 1))
        return [*self.reasons, "", *aligned(header, rows), *dict.fromkeys(self._notes()), "", *self._other_servers()]

    def _other_servers(self) -> Iterator[str]:
        for setup in self.others:
            yield f"{setup.recipe}: {setup.title}. This is a third party's image, which starts only if you name it."
            yield f"  {setup.source} reports {setup.figures}."
            yield f"  It needs {setup.needs}."
            yield f"  To compare it with this pick: qwenstack tune --race {self.row} {setup.recipe}"
            yield ""

    def _notes(self) -> Iterator[str]:
        scores = [option.score for option in self.options]
        sources = " and ".join(dict.fromkeys(f"{score.benchmark}, by {score.source}" for score in scores))
        yield f"Score: {sources}, at full precision, as of {min(score.date for score in scores)} or later."
        for option in self.options:
            if option.score.estimate:
                yield f"The score of {option.entry.title} is thin evidence. {option.score.estimate}"
        for option in self.options:
            if loss := option.candidate.weights.loss:
                yield f"Loss of {option.candidate.quant}: one run of {loss.benchmark}, by {loss.source}."
        if any(not option.candidate.weights.loss for option in self.options):
            yield "A loss with ~ is not measured, but expected from the bits for each weight."
        for number, option in enumerate(self.options, 1):
            if not option.is_proven:
                yield f"Row {number} is not chosen unasked: no speed is published for it with weights in RAM."
            if option.entry is not self.options[self.row - 1].entry:
                yield from licence_notice(option.entry)
        others = " `qwenstack init --pick N` takes another row." if len(self.options) > 1 else ""
        streams = max((option.candidate.speed.streams for option in self.options if option.candidate.speed), default=1)
        what = f"for {streams} short requests together" if streams > 1 else "for one request at an empty context"
        yield f"Speeds are estimates {what}.{others}"


def _speed_range(speed: Speed) -> str:
    span = speed.total if speed.streams > 1 else speed
    return f"{span.low:.0f} to {span.high:.0f}"


def _row(number: int, option: RankedModel, is_chosen: bool) -> list[str]:
    found, measured = option.candidate, option.candidate.weights.loss
    return [
        f"{number} *" if is_chosen else str(number),
        option.entry.title,
        engine_for(found.situation.recipe).title,
        f"~{option.score.value:.0f}" if option.score.estimate else f"{option.score.value:g}",
        found.quant,
        f"{measured.percent:.1f}%" if measured else f"~{found.loss:.1f}%",
        f"{found.context:,}",
        _speed_range(found.speed) if found.speed else "unknown",
        f"{found.download / 1e9:.1f} GB",
    ]
