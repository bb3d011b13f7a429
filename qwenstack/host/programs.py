"""Which programs hold a host's memory. Only their names are read, since a command line may hold a secret."""

import re
from collections import Counter
from collections.abc import Collection

from qwenstack.host.probes import nvidia
from qwenstack.runtime.machine import Machine

_EVERY_PROCESS = "grep -sE '^(Name|RssAnon):|[0-9a-f]{64}' /proc/[0-9]*/status /proc/[0-9]*/cgroup"


def container_gpu_memory(machine: Machine, container: str) -> int | None:
    """What a container's processes hold on the GPUs. None where the driver does not say, as under WSL2 or for AMD."""
    if not (held := nvidia.process_memory(machine)):
        return None
    own = [size for pid, size in held if container in machine.read(f"/proc/{pid}/cgroup")]
    return sum(own) or None


def program_memory(machine: Machine, containers: Collection[str], *, on_gpus: bool) -> list[tuple[str, int]]:
    """Bytes by the program's name, the largest first, without the processes of these containers."""
    listing = machine.run(["sh", "-c", _EVERY_PROCESS]).stdout
    names = dict(re.findall(r"(?m)^/proc/(\d+)/status:Name:\s*(.+)", listing))
    groups = re.findall(r"(?m)^/proc/(\d+)/cgroup:.*([0-9a-f]{64})", listing)
    left_out = {pid for pid, container in groups if container in containers}
    in_ram = ((pid, int(kib) << 10) for pid, kib in re.findall(r"(?m)^/proc/(\d+)/status:RssAnon:\s*(\d+)", listing))
    held = Counter[str]()
    for pid, size in nvidia.process_memory(machine) if on_gpus else in_ram:
        if pid not in left_out:
            held[names.get(pid, f"process {pid}")] += size
    return held.most_common()
