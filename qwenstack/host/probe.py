"""Looks at the machine that Docker runs on. A probe that fails or hangs leaves a value unknown; none raises."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any

from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host
from qwenstack.host import nvidia_smi
from qwenstack.runtime.machine import NOT_FOUND, TIMED_OUT, Machine, machine_of

if TYPE_CHECKING:
    from qwenstack.runtime.daemon import Daemon

SMI_SECONDS = 8
"""Without persistence mode, waking several GPUs takes seconds."""
NO_SHELL = "a Docker host reached over plain TCP offers no shell to run nvidia-smi in"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_NVIDIA_ON_PCI = re.compile(r"^\w{4}\t10de", re.MULTILINE)


def probe_host(daemon: "Daemon | None" = None, *, gpus: bool = True) -> Host:
    """Without a daemon, this machine. `gpus=False` saves the call to nvidia-smi."""
    machine = machine_of(daemon)
    host = _system(machine, engine_info(daemon))
    if not gpus:
        return host
    return _with_gpus(host, machine) if machine else replace(host, gpu_problem=NO_SHELL)


def gpu_memory_in_use(daemon: "Daemon | None" = None) -> int | None:
    """Bytes over all GPUs, cheap enough to sample. On a GB10, what the GPU's processes hold."""
    machine = machine_of(daemon)
    if machine is None:
        return None
    gpus, _ = nvidia_smi.parse_gpus(_list_gpus(machine).stdout)
    if known := [gpu.memory_used for gpu in gpus if gpu.memory_used is not None]:
        return sum(known)
    return nvidia_smi.parse_process_memory(_smi(machine, nvidia_smi.PROCESS_QUERY).stdout if gpus else "") or None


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
    memory = {name: int(size) * 1024 for name, size in re.findall(r"(\w+): +(\d+) kB", _read(machine, "/proc/meminfo"))}
    total = info.get("MemTotal") or memory.get("MemTotal")
    # Docker Desktop runs containers in a virtual machine, of which this kernel's figures say nothing.
    if abs(memory.get("MemTotal", 0) - (total or 0)) > (total or 0) / 100:
        memory = {}
    threads = info.get("NCPU")
    cores = len(set(re.findall(r"physical id\s*: (\d+)\n.*\ncore id\s*: (\d+)", _read(machine, "/proc/cpuinfo"))))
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


def _read(machine: Machine | None, path: str) -> str:
    if machine is None:
        return ""
    if machine.ssh:
        return machine.run(["cat", path]).stdout
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _with_gpus(host: Host, machine: Machine) -> Host:
    with ThreadPoolExecutor(1) as pool:
        banner = pool.submit(_smi, machine, [])
        listing = _list_gpus(machine)
    gpus, driver = nvidia_smi.parse_gpus(listing.stdout)
    if listing.returncode == NOT_FOUND:
        has_card = _NVIDIA_ON_PCI.search(_read(machine, "/proc/bus/pci/devices"))
        return replace(host, gpu_problem="there is an NVIDIA card, but no nvidia-smi" if has_card else "")
    problem = ""
    if listing.returncode or not gpus:
        said = (listing.stderr.strip() or listing.stdout.strip()).partition("\n")[0][:200]
        ending = "crashed" if listing.returncode in (-11, 139) else f"ended with code {listing.returncode}"
        problem = said if listing.returncode == TIMED_OUT else f"nvidia-smi {ending}" + (f": {said}" if said else "")
    cuda = nvidia_smi.parse_cuda_version(banner.result().stdout)
    return replace(host, gpus=gpus, gpu_problem=problem, driver=driver, driver_cuda=cuda)


def _list_gpus(machine: Machine) -> CompletedProcess[str]:
    listing = _smi(machine, nvidia_smi.gpu_query())
    if "is not a valid field" in listing.stdout + listing.stderr:
        return _smi(machine, nvidia_smi.gpu_query(nvidia_smi.OLD_DRIVER_FIELDS))
    return listing


def _smi(machine: Machine, arguments: list[str]) -> CompletedProcess[str]:
    for program in nvidia_smi.PROGRAMS:
        if (result := machine.run([program, *arguments], SMI_SECONDS)).returncode != NOT_FOUND:
            break
    return result
