"""What an engine is told, and what it answers, when a recipe is made to suit a host."""

from dataclasses import dataclass, field

from qwenstack.engines.values import Fields
from qwenstack.facts.aims import AIMS, DEFAULT_AIM, Aim


@dataclass(frozen=True)
class Preferences:
    aim: Aim = AIMS[DEFAULT_AIM]
    desktop: bool | None = None
    """Whether a card drives a desktop. None leaves it to the memory that is in use."""
    held: frozenset[str] = frozenset()
    """The recipe keys that the user has set, which no choice may change."""
    may_spill: bool = True
    """Whether experts may stay in RAM."""
    at_any_speed: bool = False
    """Whether whole layers may run on the CPU, as they must for a named model that is too large for the cards."""

    def allowed(self, changes: Fields) -> Fields:
        return {key: value for key, value in changes.items() if key not in self.held}


@dataclass(frozen=True)
class Sizing:
    changes: Fields = field(default_factory=dict)
    reasons: tuple[str, ...] = ()
    spills: bool = False
    """Whether weights stay in RAM for want of GPU memory."""

    def __add__(self, later: "Sizing") -> "Sizing":
        """Mappings such as `flags` are joined key by key, and a None stays, so that it still removes a key."""
        joined = {
            key: earlier | value if isinstance(earlier := self.changes.get(key), dict) and value is not None else value
            for key, value in later.changes.items()
        }
        return Sizing(self.changes | joined, self.reasons + later.reasons, self.spills or later.spills)
