"""The GPUs that Linux's own drivers run, as sysfs shows them. Any user can read it, and no maker's tool is needed."""

import re
from collections import defaultdict
from dataclasses import dataclass

from qwenstack.facts.cards import Card, card_with_id
from qwenstack.facts.makers import RENDER_NODES
from qwenstack.runtime.machine import Machine

SYSFS = "/sys/class/drm"
_FILES = "vendor device revision uevent mem_info_vram_* mem_info_gtt_* tile*/physical_vram_size_bytes"
_LIST = f'for d in "$1"/renderD*/device; do (cd "$d" && grep -sH . {_FILES} | sed "s|^|$d/|"); done 2>/dev/null'


@dataclass(frozen=True)
class DeviceNode:
    path: str
    files: dict[str, str]

    @property
    def pci_id(self) -> str:
        """The device and its revision, which tells apart the cards that share a chip: `744c:c8`."""
        return ":".join(self.files.get(name, "").removeprefix("0x") for name in ("device", "revision"))

    def card(self, maker: str) -> Card | None:
        return card_with_id(maker, self.pci_id)

    def size(self, pattern: str) -> int | None:
        """The sum of the files with such names."""
        texts = [text for name, text in self.files.items() if re.fullmatch(pattern, name)]
        sizes = [int(text, 0) for text in texts if re.fullmatch(r"0|[1-9]\d{0,18}|0x[0-9a-f]{1,16}", text)]
        return sum(sizes) if sizes else None


def render_nodes(machine: Machine, vendor: str) -> list[DeviceNode]:
    """One vendor's, in PCI order. The kernel numbers them as their drivers come up, which can change at a boot."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    listing = machine.run(["/bin/sh", "-c", _LIST, "sh", SYSFS]).stdout
    for node, name, text in re.findall(r"/(renderD\d+)/device/([^:\n]+):(.*)", listing):
        if name == "uevent":
            name, _, text = text.partition("=")
        found[node][name] = text
    nodes = [
        DeviceNode(f"{RENDER_NODES}/{node}", files) for node, files in found.items() if files.get("vendor") == vendor
    ]
    return sorted(nodes, key=lambda node: node.files.get("PCI_SLOT_NAME", ""))
