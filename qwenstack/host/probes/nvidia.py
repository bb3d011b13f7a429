"""What to ask nvidia-smi, and how to read its answers."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from subprocess import CompletedProcess

from qwenstack.facts.host import MIB, Gpu, Host
from qwenstack.runtime.machine import NOT_FOUND, TIMED_OUT, Machine

SMI_SECONDS = 8
"""Without persistence mode, waking several GPUs takes seconds."""
_ON_PCI = re.compile(r"^\w{4}\t10de", re.MULTILINE)
PROGRAMS = ("nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi")
"""Under WSL2 it is often off the PATH."""

_POWER_FIELDS = ("enforced.power.limit", "power.default_limit")
GPU_FIELDS = ("name", "memory.total", "memory.used", "compute_cap", "driver_version", "uuid", *_POWER_FIELDS)
OLD_DRIVER_FIELDS = tuple(field for field in GPU_FIELDS if field not in ("compute_cap", *_POWER_FIELDS))


def with_gpus(host: Host, machine: Machine) -> Host:
    with ThreadPoolExecutor(1) as pool:
        banner = pool.submit(_smi, machine, [])
        listing = _list_gpus(machine)
    gpus, driver = parse_gpus(listing.stdout)
    if listing.returncode == NOT_FOUND:
        has_card = _ON_PCI.search(machine.read("/proc/bus/pci/devices"))
        return replace(host, gpu_problem="there is an NVIDIA card, but no nvidia-smi" if has_card else "")
    problem = ""
    if listing.returncode or not gpus:
        said = (listing.stderr.strip() or listing.stdout.strip()).partition("\n")[0][:200]
        ending = "crashed" if listing.returncode in (-11, 139) else f"ended with code {listing.returncode}"
        problem = said if listing.returncode == TIMED_OUT else f"nvidia-smi {ending}" + (f": {said}" if said else "")
    cuda = parse_cuda_version(banner.result().stdout)
    return replace(host, gpus=gpus, gpu_problem=problem, driver=driver, driver_cuda=cuda)


def memory_in_use(machine: Machine) -> int | None:
    """On a GB10, what the GPU's processes hold."""
    gpus, _ = parse_gpus(_list_gpus(machine).stdout)
    if known := [gpu.memory_used for gpu in gpus if gpu.memory_used is not None]:
        return sum(known)
    return parse_process_memory(_smi(machine, PROCESS_QUERY).stdout if gpus else "") or None


def process_memory(machine: Machine) -> list[tuple[str, int]]:
    """Process ids and bytes. The full report, unlike the query, also lists games and desktops."""
    entries = _smi(machine, ["-q", "-x"]).stdout.split("<process_info>")[1:]
    found = (re.search(r"<pid>(\d+)<.*?<used_memory>(\d{1,10}) MiB<", entry, re.DOTALL) for entry in entries)
    return [(each[1], int(each[2]) * MIB) for each in found if each]


def _list_gpus(machine: Machine) -> CompletedProcess[str]:
    listing = _smi(machine, gpu_query())
    if "is not a valid field" in listing.stdout + listing.stderr:
        return _smi(machine, gpu_query(OLD_DRIVER_FIELDS))
    return listing


def _smi(machine: Machine, arguments: list[str]) -> CompletedProcess[str]:
    for program in PROGRAMS:
        if (result := machine.run([program, *arguments], SMI_SECONDS)).returncode != NOT_FOUND:
            break
    return result


def gpu_query(fields: tuple[str, ...] = GPU_FIELDS) -> list[str]:
    return [f"--query-gpu={','.join(fields)}", "--format=csv"]


def parse_gpus(text: str) -> tuple[tuple[Gpu, ...], str | None]:
    """The GPUs in PCI order, and the driver's version. Warnings between the rows are passed over."""
    gpus: list[Gpu] = []
    driver = None
    fields: tuple[str, ...] = GPU_FIELDS
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        names = tuple(cell.partition(" ")[0] for cell in cells)
        if "name" in names and "memory.total" in names:
            fields = names
            continue
        row = dict(zip(fields, cells, strict=False))
        if not row.get("name") or not re.fullmatch(r"\d+( MiB)?|\[.*\]|N/A", row.get("memory.total", "")):
            continue
        capability = re.fullmatch(r"(\d{1,3})\.(\d)", row.get("compute_cap", ""))
        gpus.append(
            Gpu(
                index=len(gpus),
                name=row["name"],
                memory_total=_bytes(row["memory.total"]) or None,
                memory_used=_bytes(row.get("memory.used", "")),
                capability=int(capability[1] + capability[2]) if capability else None,
                uuid=row["uuid"] if row.get("uuid", "").startswith("GPU-") else "",
                power_share=_power_share(row),
            )
        )
        if re.fullmatch(r"\d{1,5}(\.\d{1,5})+", row.get("driver_version", "")):
            driver = row["driver_version"]
    return tuple(gpus), driver


def _power_share(row: dict[str, str]) -> float | None:
    limit, default = (re.fullmatch(r"([1-9]\d{0,4}(?:\.\d+)?)(?: W)?", row.get(field, "")) for field in _POWER_FIELDS)
    share = round(float(limit[1]) / float(default[1]), 2) if limit and default else 1
    return share if 0 < share < 1 else None


def parse_cuda_version(banner: str) -> str | None:
    found = re.search(r"CUDA (?:UMD )?Version\s*: (\d{1,3}\.\d{1,2})", banner)
    return found[1] if found else None


PROCESS_QUERY = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader"]


def parse_process_memory(text: str) -> int:
    """What the listed processes hold together. WSL2 lists processes without their memory."""
    return sum(int(mebibytes) * MIB for mebibytes in re.findall(r"^\d+, (\d{1,10}) MiB", text, re.MULTILINE))


def _bytes(cell: str) -> int | None:
    found = re.fullmatch(r"(\d{1,10})(?: MiB)?", cell)
    return int(found[1]) * MIB if found else None
