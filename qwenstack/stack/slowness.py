"""Whether a running stack is slower than `fit` expects of its recipe on this machine."""

from collections.abc import Sequence

from qwenstack.diagnosis.slowness import Circumstances, logged_speeds, shortfall, slow_finding
from qwenstack.engines.plan import situation_of
from qwenstack.engines.speed import speed_of
from qwenstack.facts.host import GIB, MIB, Gpu
from qwenstack.findings import Finding
from qwenstack.host.probe import probe_host
from qwenstack.host.programs import program_memory
from qwenstack.hub.lookup import models_for
from qwenstack.redaction import printable
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack
from qwenstack.stack.vitals import activity
from qwenstack.state.stacks import load_record

_FULL_WITHIN = 256 * MIB
_SMALLEST_NEIGHBOUR = GIB  # a desktop holds less, and takes little time


def speed_findings(daemon: Daemon, stack: Stack, warnings: Sequence[Finding]) -> list[Finding]:
    """Sends no request to the model. On a CPU the estimate is only a ceiling, and a router's log mixes its models."""
    if not stack.uses_gpu or stack.models:
        return []
    speeds = logged_speeds(read_log(daemon, stack, since=stack.started_at), stack.engine)
    if not speeds or not (recipe := load_record(daemon.key, stack.name)):
        return []
    host = probe_host(daemon)
    # Not the estimate that `bench` has corrected, since that run may have been slow for the same reason.
    expected = speed_of(situation_of(recipe, host.emptied(), models_for(host, ask_hub=False)))
    if not expected or not (measured := shortfall(speeds, expected)):
        return []
    circumstances = Circumstances(
        warnings,
        activity(daemon, stack).draft_acceptance,
        _gpu_neighbours(daemon, stack),
        may_spill=host.is_wsl and any(map(_is_full, host.gpus_for(recipe.container.gpus))),
    )
    return [slow_finding(measured, expected, circumstances)]


def _is_full(gpu: Gpu) -> bool:
    return bool(gpu.memory_total and gpu.memory_used and gpu.memory_total - gpu.memory_used < _FULL_WITHIN)


def _gpu_neighbours(daemon: Daemon, stack: Stack) -> list[str]:
    machine = machine_of(daemon)
    held = program_memory(machine, {stack.container_id}, on_gpus=True) if machine else []
    return [printable(name) for name, size in held if size >= _SMALLEST_NEIGHBOUR]
