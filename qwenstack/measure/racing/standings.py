"""How a race ended."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from qwenstack.facts.results import Spread
from qwenstack.findings import Finding
from qwenstack.measure.tuning.verdict import gain_and_noise
from qwenstack.tables import aligned


class Standing(BaseModel):
    entry: str
    model: str
    command: str
    """What starts it for good."""
    dropped: Finding | None = None
    turn_seconds: Spread | None = None
    """What one turn of the session takes, with an answer of the same length for all. One sample is one session."""
    generation_speed: Spread | None = None
    runs: list[str] = []
    """The ids of its stored runs."""

    @property
    def seconds(self) -> float:
        return self.turn_seconds.mean if self.turn_seconds and not self.dropped else float("inf")

    def row(self) -> list[str]:
        if self.dropped or not (self.turn_seconds and self.generation_speed):
            return [self.entry, "dropped", ""]
        turn = self.turn_seconds
        return [self.entry, f"{turn.mean:.2f} ± {turn.deviation:.2f}", f"{self.generation_speed.mean:.1f}"]


class RaceResult(BaseModel):
    ok: bool
    winner: str | None
    verdict: str
    standings: list[Standing]
    """The fastest first, and those that were dropped last."""

    @classmethod
    def of(cls, standings: Sequence[Standing]) -> Self:
        ranked = sorted(standings, key=lambda standing: standing.seconds)
        left = [standing for standing in ranked if not standing.dropped]
        return cls(ok=bool(left), winner=left[0].entry if left else None, verdict=_verdict(left), standings=ranked)

    def lines(self) -> list[str]:
        table = aligned(["Entry", "Seconds a turn", "Tokens/s"], (standing.row() for standing in self.standings))
        drops = [f"{each.entry} was dropped. {each.dropped.cause}" for each in self.standings if each.dropped]
        next_step = [f"To use it: {self.standings[0].command}"] if self.winner else []
        return [self.verdict, "", *table, *drops, *next_step]


def _verdict(left: Sequence[Standing]) -> str:
    if not left:
        return "Nobody wins: every entry was dropped."
    if len(left) == 1:
        return f"{left[0].entry} wins, as the only entry that was not dropped."
    first, second = left[:2]
    assert first.turn_seconds and second.turn_seconds
    lead, noise = gain_and_noise(second.turn_seconds, first.turn_seconds, first.turn_seconds)
    if lead > noise:
        verdict = f"{first.entry} wins: a turn takes {lead:.0%} longer with {second.entry}."
    else:
        verdict = f"{first.entry} wins, but {second.entry} is as fast within the noise of {noise:.0%}."
    if len({standing.model for standing in left}) > 1:
        verdict += " The models differ, and the race does not weigh which is the stronger."
    return verdict
