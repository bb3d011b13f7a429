"""The host that `fit` and `init` size for: a described one, or the Docker host."""

from collections.abc import Sequence
from dataclasses import replace

from qwenstack.errors import QwenstackError
from qwenstack.facts.cards import described_host, ram_bytes
from qwenstack.facts.host import Host
from qwenstack.host.probe import probe_host


def target_host(gpus: Sequence[str], ram: str | None, stack: str | None, *, needs_gpus: bool = True) -> Host:
    if gpus or (ram is not None and not needs_gpus):
        return described_host(gpus, ram)
    size = None if ram is None else ram_bytes(ram)
    host = _docker_host(stack, needs_gpus)
    return replace(host, ram_total=size, ram_available=size, ram_free=None) if size else host


def _docker_host(stack: str | None, needs_gpus: bool) -> Host:
    # Docker's SDK is slow to import, and a described host needs none of it.
    from qwenstack.runtime.daemon import connect, points_at_remote
    from qwenstack.stack.preflight import host_for

    try:
        return host_for(stack, connect(), gpus=needs_gpus)
    except QwenstackError:
        # Sizing needs no Docker, but this machine must not be passed off as a remote one that is away.
        if points_at_remote():
            raise
        return probe_host(gpus=needs_gpus)
