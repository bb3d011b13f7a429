"""Intel's Arc cards. Their drivers do not say what is in use, and most not even the size, so the card table does."""

from dataclasses import replace

from qwenstack.facts.host import Gpu, Host
from qwenstack.host.drm import DeviceNode, render_nodes
from qwenstack.runtime.machine import Machine

_VENDOR = "0x8086"


def with_gpus(host: Host, machine: Machine) -> Host:
    return host.with_more(gpu for node in render_nodes(machine, _VENDOR) if (gpu := _gpu(node)))


def memory_in_use(machine: Machine) -> None:
    return None


def _gpu(node: DeviceNode) -> Gpu | None:
    """None for a processor's own graphics."""
    card, size = node.card("intel"), node.size(r"tile\d+/physical_vram_size_bytes")
    if card:
        gpu = card.as_gpu()
        return replace(gpu, memory_total=size or gpu.memory_total, memory_used=None, node=node.path)
    return Gpu(0, f"Intel GPU {node.pci_id}", size, maker="intel", node=node.path) if size else None
