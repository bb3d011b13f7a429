"""What to ask nvidia-smi, and how to read its answers."""

import re

from qwenstack.facts.host import MIB, Gpu

PROGRAMS = ("nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi")
"""Under WSL2 it is often off the PATH."""

GPU_FIELDS = ("name", "memory.total", "memory.used", "compute_cap", "driver_version", "uuid")
OLD_DRIVER_FIELDS = tuple(field for field in GPU_FIELDS if field != "compute_cap")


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
            )
        )
        if re.fullmatch(r"\d{1,5}(\.\d{1,5})+", row.get("driver_version", "")):
            driver = row["driver_version"]
    return tuple(gpus), driver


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
