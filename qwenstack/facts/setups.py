"""Public set-ups on other servers, which `init` lists beside its pick. None is ever picked."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from qwenstack.facts.host import Host


@dataclass(frozen=True)
class PublicSetup:
    recipe: str
    """The built-in recipe that runs it."""
    title: str
    source: str
    figures: str
    needs: str
    image_gb: float
    model_gb: float | None = None
    """What the server downloads by itself."""
    for_spark: bool = False
    card_gb: float = 0
    memory_gb: float = 0
    """RAM and the card's memory together."""
    capability: int = 0

    def suits(self, host: Host) -> bool:
        """What is not known of the host does not count against it."""
        gpus = host.gpus_for("all")
        if self.for_spark:
            return any(gpu.is_gb10 for gpu in gpus)
        cards = [gpu for gpu in gpus if not gpu.shares_ram and (gpu.capability or self.capability) >= self.capability]
        largest = max((gpu.memory_total or 0 for gpu in cards), default=0)
        has_memory = host.ram_total is None or host.ram_total + largest >= self.memory_gb * 1e9
        return bool(cards) and largest >= self.card_gb * 1e9 and has_memory


@cache
def public_setups() -> list[PublicSetup]:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return [PublicSetup(**entry) for entry in tomllib.loads(text)["setup"]]
