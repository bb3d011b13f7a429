"""Free disk space on the Docker host."""

import re

from qwenstack.facts.host import gib
from qwenstack.findings import Finding
from qwenstack.runtime.machine import Machine

# A folder that is yet to be made will lie on the disk of its nearest parent.
_FREE_SPACE = 'p=$1; until [ -e "$p" ] || [ "$p" = "${p%/*}" ]; do p=${p%/*}; done; df -Pk "${p:-/}"'


def free_space(machine: Machine, folder: str) -> int | None:
    found = re.search(r"\s(\d+)\s+\d+%\s", machine.run(["/bin/sh", "-c", _FREE_SPACE, "sh", folder]).stdout)
    return int(found[1]) * 1024 if found else None


def disk_finding(what: str, folder: str, free: int | None, needed: int, fix: str) -> Finding:
    if free is None:
        return Finding("info", f"Disk: the free space for {what} in {folder} is not known.", code="disk")
    if free < needed:
        cause = f"Disk: {folder} has {gib(free)} free, and {what} will take about {gib(needed)}."
        return Finding("warning", cause, fix, code="disk-full")
    return Finding("info", f"Disk: {gib(free)} free for {what} in {folder}.", code="disk")
