"""The one routine that starts a stack's containers and awaits the answer."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from qwenstack.diagnosis.root import UNKNOWN
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import HostError, QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.recipe.schema import Health
from qwenstack.runtime.containers import start_containers, stop_stack, unpause_stack
from qwenstack.runtime.logs import OUT_OF_MEMORY, crash_line, ran_out_of_memory, read_log
from qwenstack.runtime.stacks import Stack, find_stack, get_stack
from qwenstack.stack.addon_health import failing_addons
from qwenstack.stack.cluster.nodes import Node
from qwenstack.stack.cluster.workers import workers_started
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.docker_host import DockerHost, explained
from qwenstack.stack.doors import open_doors
from qwenstack.stack.evidence import machine_line, start_warnings
from qwenstack.stack.hang_watch import watch_gaps
from qwenstack.stack.watch import EngineDied, StartFailed, Watch
from qwenstack.state.stacks import readable_last_good

_SHOWN_LINES = 8


def start(
    name: str,
    host: DockerHost,
    patience: int | None = None,
    launch: Callable[[], None] | None = None,
    workers: Mapping[Node, Deployment] | None = None,
) -> Stack:
    """Start the containers that the stack has, or those that `launch` makes, and return once the model has answered.

    `patience` is the seconds allowed without progress, by default those of the stack's recipe. An engine that fails
    is stopped, so that it does not loop, and is kept, so that its log can be read. A stack of several machines
    starts and fails on all of them, and `workers` is to them what `launch` is to this one.
    """
    with workers_started(name, host, workers or {}) as check_workers:
        return _start_here(name, host, patience, launch, check_workers)


def _start_here(
    name: str,
    host: DockerHost,
    patience: int | None,
    launch: Callable[[], None] | None,
    check_workers: Callable[[], None],
) -> Stack:
    daemon = host.daemon
    before, good = get_stack(daemon, name), readable_last_good(daemon.key, name)
    host.progress.enter("starting", name)
    try:
        with explained():
            unpause_stack(daemon, name)
            if launch:
                launch()
            else:
                start_containers(daemon, name)
    except HostError:
        raise
    except QwenstackError as error:
        raise StartFailed.from_findings(error.findings) from None

    stack, was_running, since = find_stack(daemon, name), False, 0.0
    if before and before.container_id == stack.container_id:
        was_running = before.started_at == stack.started_at
        if not was_running and before.state != "restarting":
            since = before.finished_at  # the log of its earlier lives does not count
    has_answered = was_running and good is not None and good.container_id == stack.container_id
    patience = patience or (good.recipe.health if good else Health()).start_period
    watch = Watch(
        daemon,
        stack,
        host.progress,
        patience=patience,
        since=since,
        is_proven=has_answered,
        check_workers=check_workers,
    )
    try:
        return watch.until_answered()
    except HostError:
        raise
    except QwenstackError as error:
        log = machine_line(daemon, stack) + read_log(daemon, watch.stack, since=since)
        if isinstance(error, EngineDied) or not was_running:
            # vLLM's server outlives its engine process, so a kill can also show as a failed request.
            if ran_out_of_memory(daemon, watch.stack, since):
                log += OUT_OF_MEMORY
            log += crash_line(daemon, watch.stack, since + 1)
            stop_stack(daemon, name)
        raise StartFailed.from_findings(with_diagnosis(error.findings[0], log, stack.engine)) from None


def announce(stack: Stack, host: DockerHost, *, key_is_proven: bool = False) -> Stack:
    """Say that the stack is ready. Warn of open routes, faults in its log, a blind health check and failing add-ons."""
    daemon = host.daemon
    doors = [] if key_is_proven else open_doors(daemon, stack)
    for finding in [*doors, *start_warnings(daemon, stack), *watch_gaps(daemon, stack), *failing_addons(daemon, stack)]:
        if finding.severity != "info":
            host.report(str(replace(finding, severity="warning")))
    host.progress.enter("ready")
    return stack


def with_diagnosis(failure: Finding, log: str, engine: str) -> list[Finding]:
    """Add what `diagnose` would say of the failure: the known causes, or else the root error."""
    found = [finding for finding in diagnose_text(log, engine) if finding.code != failure.code]
    if any(finding.code != UNKNOWN for finding in errors_in(found)):
        return [failure, *(each for each in found if each.severity == "error" or each.code == UNKNOWN)]
    # A cause is only a warning once Docker has restarted the engine and it is ready again.
    clues = [each for each in found if each.severity != "info"]
    end = "\n".join(line[:300] for line in log.splitlines()[-_SHOWN_LINES:])
    return [Finding("error", failure.cause, failure.fix, failure.evidence or end, failure.code), *clues]
