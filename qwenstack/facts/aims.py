"""What a server is wanted for, and how choices are weighed against each other for that use."""

from dataclasses import dataclass, replace
from math import log2
from typing import Literal

from qwenstack.errors import InputError

# What each halving costs, in percent of a model's score. These are a judgement, not a measurement.
_CONTEXT_BELOW_WANTED, _CONTEXT_BELOW_NEEDED = 1.5, 35
_SPEED_BELOW_NEEDED = 60
_PROMPT_BELOW_WANTED, _WANTED_PROMPT_SPEED = 2, 1500
MOST_STREAMS = 1024


@dataclass(frozen=True)
class Aim:
    """Falling short of what is wanted costs about as much as a smaller quant. Of what is needed, a weaker model."""

    name: str
    scored_by: Literal["coding", "chat"]
    """Which of a model's scores counts, and which of its sampling presets is used."""
    needed_context: int
    wanted_context: int
    needed_speed: float
    wanted_speed: float
    """Both in tokens a second. With several requests, they are each one's share of the total."""
    speed_weight: float = 2.5
    """What each halving below the wanted speed costs."""
    requests: int = 1

    def context_cost(self, context: int) -> float:
        wanted, needed = _halvings(self.wanted_context, context), _halvings(self.needed_context, context)
        return _CONTEXT_BELOW_WANTED * wanted + _CONTEXT_BELOW_NEEDED * needed

    def speed_cost(self, speed: float) -> float:
        wanted, needed = (_halvings(each * self.requests, speed) for each in (self.wanted_speed, self.needed_speed))
        return self.speed_weight * wanted + _SPEED_BELOW_NEEDED * needed

    def prompt_cost(self, speed: float) -> float:
        """The total of several requests counts their prompts already."""
        return _PROMPT_BELOW_WANTED * _halvings(_WANTED_PROMPT_SPEED, speed) if self.requests == 1 else 0


AIMS = {
    aim.name: aim
    for aim in (
        Aim("coding", "coding", needed_context=65536, wanted_context=131072, needed_speed=20, wanted_speed=150),
        Aim("chat", "chat", needed_context=32768, wanted_context=32768, needed_speed=15, wanted_speed=75),
        Aim("throughput", "chat", 32768, 131072, needed_speed=5, wanted_speed=150, speed_weight=30, requests=16),
    )
}
DEFAULT_AIM = "coding"


def aim_named(name: str | None, streams: int | None = None) -> Aim:
    """Several `streams` mean throughput, unless another aim is named."""
    usual = "throughput" if streams and streams > 1 else DEFAULT_AIM
    if (aim := AIMS.get((name or usual).strip().lower())) is None:
        raise InputError(f"{str(name)[:40]!r} is no aim.", f"Use one of: {', '.join(AIMS)}.")
    return replace(aim, requests=streams) if streams and aim.requests > 1 else aim


def _halvings(wanted: float, got: float) -> float:
    return max(log2(wanted / got), 0)
