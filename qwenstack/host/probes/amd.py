"""AMD's GPUs, from the amdgpu driver's files."""

from dataclasses import replace

from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.host.drm import DeviceNode, render_nodes
from qwenstack.runtime.machine import Machine

_VENDOR = "0x1002"
_SMALLEST_CARD = 3 * GIB
"""Below this it is a processor's own graphics, which is no faster than its cores."""


def with_gpus(host: Host, machine: Machine) -> Host:
    return host.with_more(gpu for node in render_nodes(machine, _VENDOR) if (gpu := _gpu(node)))


def memory_in_use(machine: Machine) -> int | None:
    known = [gpu.memory_used for gpu in with_gpus(Host(), machine).gpus if gpu.memory_used is not None]
    return sum(known) if known else None


def _gpu(node: DeviceNode) -> Gpu | None:
    card, own = node.card("amd"), node.size("mem_info_vram_total") or 0
    name = card.name if card else f"AMD GPU {node.pci_id}"
    gpu = Gpu(0, name, own, node.size("mem_info_vram_used"), maker="amd", node=node.path)
    # A unified GPU owns what the firmware sets aside, and borrows RAM up to the kernel's GTT limit. Where the firmware
    # sets aside the most, the system never sees that memory, and the GPU is as good as a card.
    if card and card.is_unified and (node.size("mem_info_gtt_total") or 0) > own:
        total, used = (node.size(f"mem_info_(vram|gtt)_{kind}") for kind in ("total", "used"))
        return replace(gpu, memory_total=total, memory_used=used, is_unified=True)
    return gpu if own >= _SMALLEST_CARD else None
