"""`up --replace`: stops other stacks to make room, and brings the very same containers back if the new one fails."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.preparing.remembered import as_source
from qwenstack.progress import Report
from qwenstack.runtime.containers import running_containers, stop_stack, unpause_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import find_stack, get_stack
from qwenstack.stack.boot.unit_files import uninstall_commands
from qwenstack.stack.pausing import resume
from qwenstack.stack.start import explained
from qwenstack.state.locks import exclusive
from qwenstack.state.pauses import end_pause, load_pause, save_pause
from qwenstack.state.stacks import stack_lock_key


def stacks_to_replace(daemon: Daemon, name: str, asked: Sequence[str] | str) -> list[str]:
    found = [find_stack(daemon, each).name for each in ([asked] if isinstance(asked, str) else asked) if each]
    if name in found:
        raise InputError(f"--replace names {name} itself.", "Leave it out: `up` replaces a stack of its own name.")
    return list(dict.fromkeys(found))


@contextmanager
def replacing(daemon: Daemon, name: str, old: Sequence[str], report: Report) -> Iterator[None]:
    """Around the start of the stack `name`. The old stacks are stopped and kept, so `restart` can start them later."""
    before, owed = get_stack(daemon, name), dict[str, list[str]]()
    with ExitStack() as locks:
        for each in old:
            locks.enter_context(exclusive(stack_lock_key(daemon.key, each), f"the stack {each}"))
        try:
            for each in old:
                unpause_stack(daemon, each)
                owed[each] = sorted({*running_containers(daemon, each), *(load_pause(daemon.key, each) or [])})
                save_pause(daemon.key, each, owed[each])
                report(f"stopping {each}")
                stop_stack(daemon, each)
            yield
        except BaseException as failure:
            # A stack that ran beside the old ones has been rolled back, and can go on doing so.
            if owed and not (before and before.is_running and isinstance(failure, QwenstackError)):
                stop_stack(daemon, name)
            outcomes = [_bring_back(daemon, each, containers, report) for each, containers in owed.items()]
            if isinstance(failure, QwenstackError):
                failure.findings += filter(None, outcomes)
            raise
        for each in old:
            end_pause(daemon.key, each)
            report(f"{each} is stopped and kept. To swap back: qwenstack up {as_source(each)} --replace {name}")
            for command in uninstall_commands(each) if daemon.is_local else []:
                report(f"Its unit starts {each} again at the next boot. To prevent that: {command}")


def _bring_back(daemon: Daemon, name: str, containers: list[str], report: Report) -> Finding | None:
    try:
        with explained():
            resume(daemon, name, containers, report)
    except QwenstackError as error:
        cause = f"{name} could not be brought back."
        return Finding("warning", cause, f"qwenstack restart {name}", error.findings[0].cause, "rollback-failed")
    return Finding("info", f"{name} is running again.", code="brought-back") if containers else None
