"""What a server is wanted for, and how choices are weighed against each other for that use."""

from dataclasses import dataclass
from math import log2
from typing import Literal

from qwenstack.errors import InputError

# What each halving costs, in percent of a model's score. These are a judgement, not a measurement.
_CONTEXT_BELOW_WANTED, _CONTEXT_BELOW_NEEDED = 1.5, 35
_SPEED_BELOW_WANTED, _SPEED_BELOW_NEEDED = 2.5, 45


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
    """Both in tokens a second."""
    requests: int = 1

    def context_cost(self, context: int) -> float:
        wanted, needed = _halvings(self.wanted_context, context), _halvings(self.needed_context, context)
        return _CONTEXT_BELOW_WANTED * wanted + _CONTEXT_BELOW_NEEDED * needed

    def speed_cost(self, speed: float) -> float:
        wanted, needed = _halvings(self.wanted_speed, speed), _halvings(self.needed_speed, speed)
        return _SPEED_BELOW_WANTED * wanted + _SPEED_BELOW_NEEDED * needed


AIMS = {
    aim.name: aim
    for aim in (
        Aim("coding", "coding", needed_context=65536, wanted_context=131072, needed_speed=20, wanted_speed=150),
        Aim("chat", "chat", needed_context=32768, wanted_context=32768, needed_speed=15, wanted_speed=75),
        Aim("throughput", "chat", 32768, 131072, needed_speed=100, wanted_speed=400, requests=4),
    )
}
DEFAULT_AIM = "coding"


def aim_named(name: str | None) -> Aim:
    if (aim := AIMS.get((name or DEFAULT_AIM).strip().lower())) is None:
        raise InputError(f"{str(name)[:40]!r} is no aim.", f"Use one of: {', '.join(AIMS)}.")
    return aim


def _halvings(wanted: float, got: float) -> float:
    return max(log2(wanted / got), 0)
