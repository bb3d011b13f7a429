"""The host that `fit` and `init` size for: a described one, or the Docker host."""

import os
from collections.abc import Sequence
from dataclasses import replace

from qwenstack.errors import QwenstackError
from qwenstack.fit.hardware import described_host, ram_bytes
from qwenstack.host.probe import probe_host
from qwenstack.host.values import Host


def target_host(gpus: Sequence[str], ram: str | None, stack: str | None, *, needs_gpus: bool = True) -> Host:
    if gpus or (ram is not None and not needs_gpus):
        return described_host(gpus, ram)
    size = None if ram is None else ram_bytes(ram)
    host = _docker_host(stack, needs_gpus)
    return replace(host, ram_total=size, ram_available=size, ram_free=None) if size else host


def _docker_host(stack: str | None, needs_gpus: bool) -> Host:
    from qwenstack.runtime.daemon import connect  # Docker's SDK is slow to import, and a described host needs none
    from qwenstack.workflows.preflight import host_for

    try:
        return host_for(stack, connect(), gpus=needs_gpus)
    except QwenstackError as error:
        # Sizing needs no Docker, but this machine must not be passed off as a remote one that is away.
        is_remote = os.environ.get("DOCKER_HOST", "").startswith(("ssh:", "tcp:"))
        if is_remote or any(f" at {scheme}://" in error.findings[0].cause for scheme in ("ssh", "tcp")):
            raise
        return probe_host(gpus=needs_gpus)
