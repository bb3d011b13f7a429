"""What a stack's log does not say of its machine, and what it says although the stack has started."""

from dataclasses import replace

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.findings import Finding
from qwenstack.host.probe import probe_host
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.stacks import Stack

# Only the start shows these, and a server with them answers like any other.
_HIDDEN_BY_A_GOOD_START = {"weights-skipped", "output-invalid", "slow-kernels", "drafting-failed"}


def machine_line(daemon: Daemon, stack: Stack) -> str:
    """A line to put before the log, where advice that suits a card would harm this machine."""
    return "This machine's GPU shares the system's RAM.\n" if stack.uses_gpu and probe_host(daemon).shares_ram else ""


def start_warnings(daemon: Daemon, stack: Stack) -> list[Finding]:
    found = diagnose_text(read_log(daemon, stack, since=stack.started_at), stack.engine)
    return [replace(finding, severity="warning") for finding in found if finding.code in _HIDDEN_BY_A_GOOD_START]
