"""Whether the services beside a stack's engine run. Docker restarts one that fails, and tells nobody."""

import re

from qwenstack.compose import names
from qwenstack.findings import Finding
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import STOPPED_CODES, Stack, containers_of


def failing_addons(daemon: Daemon, stack: Stack) -> list[Finding]:
    findings = []
    for found in containers_of(daemon, stack.name) if stack.is_running else []:
        if found["Labels"].get(names.ROLE_LABEL) != names.ENGINE_SERVICE and _has_failed(found["Status"]):
            cause = f"The service {found['Labels'].get(names.SERVICE_LABEL)} of {stack.name} fails."
            fix = f"Its log says why: docker logs --tail 50 {found['Names'][0].lstrip('/')}"
            findings.append(Finding("warning", cause, fix, found["Status"], "addon-failing"))
    return findings


def _has_failed(status: str) -> bool:
    """By Docker's words for a container's state."""
    exited = re.match(r"Exited \((-?\d+)\)", status)
    return int(exited[1]) not in STOPPED_CODES if exited else status.startswith("Restarting")
