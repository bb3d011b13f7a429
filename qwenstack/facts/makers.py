"""How each maker's GPUs reach a container. The makers are data, in makers.toml."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

DEFAULT_MAKER = "nvidia"
RENDER_NODES = "/dev/dri"
FIRST_RENDER_NODE = 128


@dataclass(frozen=True)
class Backend:
    """What an engine computes through."""

    name: str
    title: str
    needs: str
    visible_variable: str
    """What narrows the GPUs that a program sees."""
    driver: str = ""
    """Docker's name for its device driver and its runtime. Without one, the GPUs' render nodes are passed in."""
    devices: Sequence[str] = ()
    """What it opens beside those nodes."""
    own_variables: Sequence[str] = ()
    """Further variables that only it reads, by which `import` knows a launch on it."""
    pci_order: dict[str, str] = field(default_factory=dict)
    """Variables that number the GPUs by their slots. Fastest first would reverse a split between two cards."""


@dataclass(frozen=True)
class Maker:
    name: str
    title: str
    backends: dict[str, Backend]
    kubernetes_resource: str
    kubernetes_note: str = ""
    """Where that name does not hold for all of its cards."""
    granted_variable: str = ""
    """What its device plugin sets to the GPUs that a pod was granted."""
    cdi_kind: str = ""
    """What its GPUs are called in a spec of the Container Device Interface."""

    def backend_for(self, image: str, asked: str | None = None) -> Backend:
        """The one that is asked for, or else the one in the image's name, or else the usual one."""
        return self.backends.get(asked or backend_in(image) or "") or next(iter(self.backends.values()))


@cache
def makers() -> dict[str, Maker]:
    found = {}
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        backends = {key: Backend(key, **backend) for key, backend in entry.pop("backends").items()}
        found[name] = Maker(name, backends=backends, **entry)
    return found


def backends() -> dict[str, Backend]:
    return {name: backend for maker in makers().values() for name, backend in maker.backends.items()}


def backend_in(image: str) -> str | None:
    """The back end that an image's name gives away. The last word counts, as a registry's name comes first."""
    known = backends()
    return next((word for word in reversed(re.findall("[a-z]+", image.lower())) if word in known), None)
