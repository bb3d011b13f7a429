"""Which of a recipe's models can be loaded at the same time. An engine counts models, so any N of them must fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from qwenstack.engines.plan import ModelSource, plan
from qwenstack.facts.host import Host
from qwenstack.facts.memory import Device, MemoryEstimate, Usage
from qwenstack.findings import Finding
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.verdict import DOES_NOT_FIT, amount, shortage

_MOST_GROUPS_SHOWN = 6


@dataclass(frozen=True)
class Together:
    plans: dict[str, MemoryEstimate]
    """Of each model when it is alone, by its name."""
    asked: int | None
    """The recipe's `loaded_models`."""

    def devices(self, count: int) -> tuple[Device, ...]:
        """Each device with the `count` models that take the most of it."""
        return _joined(list(self.plans.values()), count)

    @property
    def most(self) -> int:
        """How many fit at once, whichever they are. Memory of unknown size holds one."""
        counts = range(2, len(self.plans) + 1)
        return max((count for count in counts if _fit(self.devices(count))), default=1)

    @property
    def limit(self) -> int:
        return min(self.asked or self.most, len(self.plans))

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """The sets of two or more that fit, without those that are part of a larger one."""
        found: list[tuple[str, ...]] = []
        for count in range(len(self.plans), 1, -1):
            for names in combinations(self.plans, count):
                is_new = not any(set(names) <= set(larger) for larger in found)
                if is_new and _fit(_joined([self.plans[name] for name in names], count)):
                    found.append(names)
        return found

    def findings(self) -> list[Finding]:
        short = [shortage(device) for device in self.devices(self.limit) if device.shortfall]
        if self.limit == 1 or not short:
            return []
        cause = f"The largest {self.limit} models do not fit in memory together. {' '.join(short)}"
        return [Finding("error", cause, f"--set loaded_models={self.most}", code=DOES_NOT_FIT)]

    def lines(self) -> list[str]:
        groups = [" + ".join(names) for names in self.groups]
        more = [f"and {len(groups) - _MOST_GROUPS_SHOWN} more"] if groups[_MOST_GROUPS_SHOWN:] else []
        who = "The recipe allows" if self.asked else "`up` will allow"
        return [
            "Each model by itself:",
            *(f"  {name}: {_sizes(each)}" for name, each in self.plans.items()),
            f"Loaded together: {'; '.join([*groups[:_MOST_GROUPS_SHOWN], *more]) or 'no two of them'}.",
            f"{who} {self.limit} at once (loaded_models={self.limit}), and the least recently used makes room.",
        ]


def together(recipe: Recipe, host: Host, models: ModelSource) -> Together:
    """Raises QwenstackError when a model cannot be sized."""
    plans = {member.served_name: plan(member, host, models) for member in members(recipe)}
    return Together(plans, recipe.loaded_models)


def _joined(plans: Sequence[MemoryEstimate], count: int) -> tuple[Device, ...]:
    alike: dict[tuple[int | None, bool], list[Device]] = {}
    for device in (device for each in plans for device in each.devices):
        alike.setdefault((device.gpu_index, device.is_ram), []).append(device)
    largest = (sorted(same, key=lambda device: -device.usage.total)[:count] for same in alike.values())
    return tuple(
        replace(same[0], usage=sum((d.usage for d in same), Usage()), headroom=max(d.headroom for d in same))
        for same in largest
    )


def _fit(devices: Sequence[Device]) -> bool:
    return devices[0].capacity is not None and not any(device.shortfall for device in devices)


def _sizes(planned: MemoryEstimate) -> str:
    held = " and ".join(f"{amount(device.usage.total)} of {device.name}" for device in planned.devices)
    trouble = "; it does not fit" if planned.shortfall else "" if planned.fits else "; it cannot start as it is"
    return f"{held}, with a context of {planned.context:,}{trouble}"
