"""How each maker's GPUs reach a container. The makers are data, in makers.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DEFAULT_MAKER = "nvidia"


@dataclass(frozen=True)
class Maker:
    name: str
    title: str
    driver: str
    """Docker's name for its device driver and its runtime."""
    needs: str
    kubernetes_resource: str
    granted_variable: str
    """What its device plugin sets to the GPUs that a pod was granted."""
    visible_variable: str
    """What narrows the GPUs that a program sees."""
    pci_order: dict[str, str]
    """Variables that number the GPUs by their slots. Fastest first would reverse a split between two cards."""


@cache
def makers() -> dict[str, Maker]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {name: Maker(name, **entry) for name, entry in entries.items()}
