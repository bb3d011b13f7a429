"""The host that a recipe is sized for: a described one, or the Docker host."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qwenstack.engines.preferences import Preferences
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.aims import MOST_STREAMS, aim_named
from qwenstack.facts.cards import described_host, ram_bytes
from qwenstack.facts.host import Host
from qwenstack.host.probe import probe_host

_SOLD_FOR_DESKTOPS = re.compile(r"card$|.*\b(GTX|RTX|RX|Radeon|Arc|Titan)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Hardware:
    """What a recipe is picked for, as `--gpu`, `--ram`, `--for` and `--desktop` give it."""

    gpus: Sequence[str] = ()
    ram: str | None = None
    aim: str | None = None
    desktop: bool | None = None
    streams: int | None = None
    """How many requests come at once."""

    def __post_init__(self) -> None:
        if self.streams is not None and not 1 <= self.streams <= MOST_STREAMS:
            raise InputError(f"--streams {self.streams} is not between 1 and {MOST_STREAMS}.", "Give one such as 16.")

    @property
    def steers(self) -> bool:
        """Whether anything is given, so that an earlier pick is not simply kept."""
        return bool(self.gpus or self.ram or self.aim or self.streams) or self.desktop is not None

    def host(self, stack: str | None, *, needs_gpus: bool = True) -> Host:
        if self.gpus or (self.ram is not None and not needs_gpus):
            return described_host(self.gpus, self.ram)
        size = None if self.ram is None else ram_bytes(self.ram)
        host = _docker_host(stack, needs_gpus)
        return replace(host, ram_total=size, ram_available=size, ram_free=None) if size else host

    def preferences(self) -> Preferences:
        """No probe can show a described card's desktop, so one that is sold for a desktop is taken to drive one."""
        desktop = self.desktop
        if desktop is None and self.gpus:
            desktop = any(_SOLD_FOR_DESKTOPS.match(gpu.name) for gpu in described_host(self.gpus, None).gpus[:1])
        return Preferences(aim_named(self.aim, self.streams), desktop)


def _docker_host(stack: str | None, needs_gpus: bool) -> Host:
    # Docker's SDK is slow to import, and a described host needs none of it.
    from qwenstack.preparing.preflight import host_for
    from qwenstack.runtime.daemon import connect, points_at_remote

    try:
        return host_for(stack, connect(), gpus=needs_gpus)
    except QwenstackError:
        # Sizing needs no Docker, but this machine must not be passed off as a remote one that is away.
        if points_at_remote():
            raise
        return probe_host(gpus=needs_gpus)
