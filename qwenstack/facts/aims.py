"""What a server is wanted for, and how choices are weighed against each other for that use."""

from dataclasses import dataclass
from math import log2

from qwenstack.errors import InputError

_POINTS_AT_THREE_BITS = 10
_POINTS_PER_HALVING_BELOW_FLOOR = 8


@dataclass(frozen=True)
class Aim:
    """The weights are a judgement, not a measurement. Ten points are about one step in the order of the models."""

    name: str
    context: int
    """Tokens beyond which more context earns nothing."""
    context_points: float
    """Lost each time that the context halves."""
    speed: float
    """Tokens a second beyond which more speed earns nothing."""
    speed_points: float
    slowest: float
    """Tokens a second below which waiting starts to hurt."""
    requests: int = 1
    sampling: str = "chat"

    def context_cost(self, context: int) -> float:
        return self.context_points * _halvings(self.context, context)

    def speed_cost(self, speed: float) -> float:
        hurt = _POINTS_PER_HALVING_BELOW_FLOOR * _halvings(self.slowest, speed)
        return self.speed_points * _halvings(self.speed, speed) + hurt


AIMS = {
    aim.name: aim
    for aim in (
        Aim("coding", context=131072, context_points=4, speed=100, speed_points=3, slowest=25, sampling="coding"),
        Aim("chat", context=32768, context_points=4, speed=50, speed_points=2, slowest=15),
        Aim("throughput", context=131072, context_points=4, speed=400, speed_points=9, slowest=25, requests=4),
    )
}
DEFAULT_AIM = "coding"


def aim_named(name: str | None) -> Aim:
    if (aim := AIMS.get((name or DEFAULT_AIM).strip().lower())) is None:
        raise InputError(f"{str(name)[:40]!r} is no aim.", f"Use one of: {', '.join(AIMS)}.")
    return aim


def quant_cost(bits: float) -> float:
    """Each bit less for a weight costs three times as much as the one before."""
    return float(_POINTS_AT_THREE_BITS * 3 ** (3 - bits))


def _halvings(wanted: float, got: float) -> float:
    return max(log2(wanted / got), 0)
