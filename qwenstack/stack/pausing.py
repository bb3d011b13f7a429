"""Stops stacks for a while, for a measurement or for `up --replace`, and brings the very same containers back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.preparing.remembered import as_source
from qwenstack.progress import Progress, Report, silent
from qwenstack.runtime.containers import remove_stack, running_containers, start_containers, stop_stack, unpause_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.helpers import remove_abandoned
from qwenstack.runtime.stacks import find_stack, get_stack
from qwenstack.stack.boot.unit_files import uninstall_commands
from qwenstack.stack.cluster.stopping import stop_everywhere
from qwenstack.stack.docker_host import DockerHost, explained
from qwenstack.stack.start import start
from qwenstack.state.keys import forget_key
from qwenstack.state.stacks import end_pause, forget, load_pause, save_pause

# Below the ports that Linux hands to outgoing connections.
TRIAL_PORTS = range(29400, 29500)


@contextmanager
def paused(daemon: Daemon, name: str, report: Report) -> Iterator[None]:
    """Free a stack's memory until the block ends, and hold its lock."""
    host = DockerHost(daemon, Progress(report))
    with host.holding(name):
        try:
            _set_aside(name, host)
            yield
        finally:
            _bring_back(name, host)


def stacks_to_replace(daemon: Daemon, name: str, asked: Sequence[str]) -> list[str]:
    found = [find_stack(daemon, each).name for each in asked if each]
    if name in found:
        raise InputError(f"--replace names {name} itself.", "Leave it out: `up` replaces a stack of its own name.")
    return list(dict.fromkeys(found))


@contextmanager
def replacing(name: str, others: Sequence[str], host: DockerHost) -> Iterator[None]:
    """Stop other stacks for the start of the stack `name`. They come back if it fails, and are kept if it answers."""
    before = get_stack(host.daemon, name)
    with ExitStack() as locks:
        for other in others:
            locks.enter_context(host.holding(other))
        try:
            for other in others:
                _set_aside(other, host)
            yield
        except BaseException as failure:
            # A stack that ran beside the others has been rolled back, and can go on doing so.
            if others and not (before and before.is_running and isinstance(failure, QwenstackError)):
                stop_stack(host.daemon, name)
            outcomes = [finding for other in others for finding in _try_to_bring_back(other, host)]
            if isinstance(failure, QwenstackError):
                failure.findings += outcomes
            raise
        for other in others:
            end_pause(host.daemon.key, other)
            host.report(f"{other} is stopped and kept. To swap back: qwenstack up {as_source(other)} --replace {name}")
            for command in uninstall_commands(other) if host.daemon.is_local else []:
                host.report(f"Its unit starts {other} again at the next boot. To prevent that: {command}")


def _set_aside(name: str, host: DockerHost) -> None:
    """Note what runs, beside what a killed command has left stopped, and stop it."""
    daemon = host.daemon
    unpause_stack(daemon, name)
    running = running_containers(daemon, name)
    save_pause(daemon.key, name, sorted({*running, *(load_pause(daemon.key, name) or [])}))
    if running:
        host.report(f"pausing {name}")
        for remains in stop_everywhere(daemon, name):
            host.report(str(remains))


def _bring_back(name: str, host: DockerHost) -> bool:
    """Start what was set aside, and say whether the engine was part of it."""
    daemon = host.daemon
    containers, stack = load_pause(daemon.key, name) or [], get_stack(daemon, name)
    launch = partial(start_containers, daemon, name, containers)
    has_engine = stack is not None and stack.container_id in containers
    try:
        if has_engine:
            with suppress(OSError):  # the terminal may be gone
                host.report(f"bringing {name} back")
            start(name, DockerHost(daemon, Progress(silent)), launch=launch)
        else:
            launch()
    finally:
        end_pause(daemon.key, name)
    return has_engine


def _try_to_bring_back(name: str, host: DockerHost) -> list[Finding]:
    try:
        with explained():
            is_back = _bring_back(name, host)
    except QwenstackError as error:
        cause = f"{name} could not be brought back."
        return [Finding("warning", cause, f"qwenstack restart {name}", error.cause, "rollback-failed")]
    return [Finding("info", f"{name} is running again.", code="brought-back")] if is_back else []


def trial_stack_name(name: str) -> str:
    return f"{name[:56]}-tuning"


def remove_leftovers(daemon: Daemon, name: str, report: Report) -> None:
    """Remove what a killed command left running. A live `tune` holds the stack's lock, which the caller must have."""
    remove_abandoned(daemon)
    trial = get_stack(daemon, trial_stack_name(name))
    if trial and trial.port in TRIAL_PORTS and load_pause(daemon.key, name) is not None:
        report(f"removing {trial.name}, which a killed `tune` left")
        remove_stack(daemon, trial.name)
        forget(daemon.key, trial.name)
        forget_key(daemon.key, trial.name)
