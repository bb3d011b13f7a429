"""Looks at the machine that Docker runs on. A probe that fails or hangs leaves a value unknown; none raises."""

import os
import platform
import re
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.facts.makers import makers
from qwenstack.runtime.machine import Machine, machine_of

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon

NO_SHELL = "a Docker host reached over plain TCP offers no shell to run nvidia-smi in"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def probe_host(daemon: "Daemon | None" = None, *, gpus: bool = True) -> Host:
    """Without a daemon, this machine. `gpus=False` saves the call to nvidia-smi."""
    machine = machine_of(daemon)
    host = _system(machine, engine_info(daemon))
    if not gpus:
        return host
    if machine is None:
        return replace(host, gpu_problem=NO_SHELL)
    for probe in _probes():
        host = probe.with_gpus(host, machine)
    return host


def gpu_memory_in_use(daemon: "Daemon | None" = None) -> int | None:
    """Bytes over all GPUs, cheap enough to sample."""
    machine = machine_of(daemon)
    known = [used for probe in _probes() if machine and (used := probe.memory_in_use(machine)) is not None]
    return sum(known) if known else None


def _probes() -> list[ModuleType]:
    return [import_module(f"qwenstack.host.probes.{maker}") for maker in makers()]


def engine_info(daemon: "Daemon | None") -> dict[str, Any]:
    """What `docker info` says, or nothing."""
    try:
        return daemon.sdk.info() if daemon else {}
    except (QwenstackError, OSError):  # the SDK's own errors are OSErrors
        return {}


def _system(machine: Machine | None, info: dict[str, Any]) -> Host:
    is_remote = machine is None or bool(machine.ssh)
    if not is_remote:
        info = _own_info() | {key: value for key, value in info.items() if value}
    meminfo, cpuinfo = (machine.read(f"/proc/{name}") if machine else "" for name in ("meminfo", "cpuinfo"))
    memory = {name: int(size) * 1024 for name, size in re.findall(r"(\w+): +(\d+) kB", meminfo)}
    total = info.get("MemTotal") or memory.get("MemTotal")
    # Docker Desktop runs containers in a virtual machine, of which this kernel's figures say nothing.
    if abs(memory.get("MemTotal", 0) - (total or 0)) > (total or 0) / 100:
        memory = {}
    threads = info.get("NCPU")
    cores = len(set(re.findall(r"physical id\s*: (\d+)\n.*\ncore id\s*: (\d+)", cpuinfo)))
    return Host(
        architecture=_ARCHITECTURES.get(info.get("Architecture", ""), info.get("Architecture")),
        cores=min(cores or threads, threads) if threads else None,
        threads=threads,
        ram_total=total,
        ram_available=memory.get("MemAvailable"),
        ram_free=memory.get("MemFree"),
        is_wsl="microsoft" in info.get("KernelVersion", "").lower(),
        is_remote=is_remote,
    )


def _own_info() -> dict[str, Any]:
    return {
        "Architecture": platform.machine(),
        "KernelVersion": platform.release(),
        "NCPU": os.cpu_count(),
        "MemTotal": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
    }
