"""What a killed command left running, and which would hold the GPU against the next start."""

from qwenstack.progress import Report
from qwenstack.runtime.containers import remove_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.helpers import remove_abandoned
from qwenstack.runtime.stacks import get_stack
from qwenstack.state.keys import forget_key
from qwenstack.state.pauses import load_pause
from qwenstack.state.stacks import forget

# Below the ports that Linux hands to outgoing connections.
TRIAL_PORTS = range(29400, 29500)


def trial_stack_name(name: str) -> str:
    return f"{name[:56]}-tuning"


def remove_leftovers(daemon: Daemon, name: str, report: Report) -> None:
    """Call it with the stack's lock. A live `tune` holds that too, so a pause that is still on record was killed."""
    remove_abandoned(daemon)
    trial = get_stack(daemon, trial_stack_name(name))
    if trial and trial.port in TRIAL_PORTS and load_pause(daemon.key, name) is not None:
        report(f"removing {trial.name}, which a killed `tune` left")
        remove_stack(daemon, trial.name)
        forget(daemon.key, trial.name)
        forget_key(daemon.key, trial.name)
