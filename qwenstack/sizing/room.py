"""The part of a host that a choice may fill, so that what is chosen is never tight."""

from dataclasses import replace

from qwenstack.engines.preferences import Preferences
from qwenstack.facts.host import GIB, MIB, Gpu, Host, gib

DESKTOP = round(1.8 * GIB)
"""What a desktop with a browser was seen to hold on an RTX 5070 Ti."""
_DESKTOP_SHARE = 1 / 6
"""A small card drives a smaller desktop, so no more of it than this is set aside."""
_DESKTOP_FROM = 200 * MIB
_SPARE_ON_EACH_CARD = 512 * MIB
_SYSTEM_RAM, _DESKTOP_RAM = 2 * GIB, 4 * GIB
_USUAL_RAM = 32 * GIB


def with_desktop_settled(preferences: Preferences, host: Host) -> Preferences:
    if preferences.desktop is not None:
        return preferences
    return replace(preferences, desktop=host.is_wsl or any((gpu.memory_used or 0) > _DESKTOP_FROM for gpu in host.gpus))


def _with_shared_margin(host: Host) -> Host:
    """Either the RAM or what the kernel lends of it is the limit, so both keep the margin."""
    if host.ram_total is None:
        return host
    gpus = tuple(replace(gpu, memory_used=(gpu.memory_used or 0) + _SPARE_ON_EACH_CARD) for gpu in host.gpus)
    return replace(host, gpus=gpus, ram_available=max(host.ram_total - host.ram_used - _SPARE_ON_EACH_CARD, 0))


def room_on(host: Host, preferences: Preferences) -> tuple[Host, list[str]]:
    """The host with its margins counted as in use, and what was assumed."""
    cards = [gpu for gpu in host.gpus if not gpu.shares_ram]
    if host.gpus and not cards:
        return _with_shared_margin(host), []
    screen, reasons = max(cards, key=lambda gpu: gpu.memory_used or 0, default=None), []
    desktop = min(DESKTOP, round((screen.memory_total or 0) * _DESKTOP_SHARE)) if screen and preferences.desktop else 0
    if screen and (screen.memory_used or 0) < desktop:
        reasons.append(f"A desktop is left {gib(desktop)} of GPU {screen.index}; --no-desktop gives that to the model.")

    def with_margin(gpu: Gpu) -> Gpu:
        used = max(gpu.memory_used or 0, desktop if gpu is screen else 0)
        return replace(gpu, memory_used=used + _SPARE_ON_EACH_CARD)

    if host.ram_total is None:
        reasons.append(f"The RAM is taken to be {gib(_USUAL_RAM)}; --ram gives its size.")
    total = host.ram_total or _USUAL_RAM
    system = min(_DESKTOP_RAM, total // 4) if preferences.desktop else 0
    available = max(total - max(host.ram_used, _SYSTEM_RAM, system), 0)
    return replace(host, gpus=tuple(map(with_margin, cards)), ram_total=total, ram_available=available), reasons
