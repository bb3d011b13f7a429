"""What the planner answers with: memory by purpose, on each device. All sizes are bytes."""

from dataclasses import dataclass, field
from operator import add
from typing import Any

from qwenstack.findings import Finding, errors_in


@dataclass
class Usage:
    weights: int = 0
    kv_cache: int = 0
    recurrent_state: int = 0
    compute: int = 0
    overhead: int = 0
    """The process, the CUDA context, and scratch memory that appears only under load."""
    prompt_cache: int = 0
    """Saved prompts and checkpoints, once they have grown to their limits."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, vars(self).values(), vars(other).values()))

    @property
    def total(self) -> int:
        return sum(vars(self).values())


@dataclass(frozen=True)
class Device:
    name: str
    usage: Usage
    capacity: int | None
    in_use: int
    """By other programs."""
    headroom: int
    """Kept free for the estimate's error or, where GPU and CPU share memory, for the system."""
    gpu_index: int | None = None
    is_ram: bool = False
    is_limit: bool = False
    """Whether the capacity is the container's memory limit, and the machine has more."""

    @property
    def is_gpu(self) -> bool:
        return self.gpu_index is not None

    @property
    def spare(self) -> int | None:
        return None if self.capacity is None else self.capacity - self.in_use - self.usage.total - self.headroom

    @property
    def shortfall(self) -> int:
        return max(-(self.spare or 0), 0)


@dataclass(frozen=True)
class MemoryEstimate:
    devices: tuple[Device, ...]
    context: int
    """Tokens that one request can have."""
    sequences: int
    confidence: str
    """What this kind of estimate has been checked against."""
    findings: tuple[Finding, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """The engine's own figures."""
    notes: tuple[str, ...] = ()
    """The same, as sentences."""
    is_tight: bool = False
    budget_shortfall: int = 0
    """What an engine that confines itself to a share of memory lacks within that share."""
    spare_cache: int = 0
    """The part of such an engine's cache that it could start without."""

    @property
    def fits(self) -> bool:
        """A device of unknown size is not held against the recipe."""
        return not self.shortfall and not errors_in(self.findings)

    @property
    def shortfall(self) -> int:
        return self.budget_shortfall + sum(device.shortfall for device in self.devices)

    @property
    def usage(self) -> Usage:
        return sum((device.usage for device in self.devices), Usage())

    @property
    def gpu_bytes(self) -> int:
        return sum(device.usage.total for device in self.devices if device.is_gpu)

    @property
    def ram_bytes(self) -> int:
        return sum(device.usage.total for device in self.devices if device.is_ram)
