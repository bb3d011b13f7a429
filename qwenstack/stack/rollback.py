"""Brings the last good recipe back after a failed start: on its image, with its key."""

from contextlib import suppress
from dataclasses import replace

from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.loading import with_changes
from qwenstack.progress import Progress
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import image_id
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.machine import host_home
from qwenstack.runtime.stacks import choose_name, get_stack, stack_names
from qwenstack.stack.keys import HeldKey, choose_key, exported, with_key
from qwenstack.stack.start import start
from qwenstack.state.stacks import LastGood, failed_log_path, save_failed_log, save_last_good, stored_names


def roll_back(
    failure: QwenstackError, failed: Recipe, good: LastGood, held: HeldKey, daemon: Daemon, progress: Progress
) -> None:
    """Adds what happened to the failure's findings. `held` is the stack's key from before the failed start."""
    recipe, left = good.recipe, get_stack(daemon, failed.name)
    try:
        key = held.value or (choose_key(recipe, held) if held.exists else None)
        if image_id(daemon, recipe.image) != good.image_id and image_id(daemon, good.image_id):
            recipe = with_changes(recipe, {"image": good.image_id})
        elif recipe == failed and (left is None or left.api_key == key):
            return
        if left and not left.is_running:
            _keep_log(failure, failed.name, read_log(daemon, left), daemon)
        progress.enter("rolling back", "to the last recipe that answered")
        with exported(key):
            stack = start(with_key(recipe, key), good.variables, host_home(daemon), daemon, progress)
        save_last_good(daemon.key, replace(good, container_id=stack.container_id))
    except QwenstackError as error:
        cause = "The last good recipe could not be brought back."
        outcome = Finding("warning", cause, "Run `qwenstack doctor`.", error.findings[0].cause, "rollback-failed")
    else:
        cause = f"Rolled back: the last good recipe is running again at {stack.url}"
        if left and left.api_key != key:
            cause += ", with its earlier API key" if key else ", without an API key, as before"
        outcome = Finding("info", f"{cause}.", code="rolled-back")
    failure.findings.append(outcome)


def failed_log(daemon: Daemon, name: str | None) -> str:
    name = choose_name(name, sorted({*stack_names(daemon), *stored_names(daemon.key)}))
    if not (path := failed_log_path(daemon.key, name)).is_file():
        raise QwenstackError(f"No start of {name} has been rolled back.", f"Its present log: qwenstack logs {name}")
    return path.read_text(encoding="utf-8", errors="replace")


def _keep_log(failure: QwenstackError, name: str, log: str, daemon: Daemon) -> None:
    """Docker deletes a log along with its container."""
    with suppress(QwenstackError):  # a full disk must not keep the stack down
        save_failed_log(daemon.key, name, log)
        logs = f"qwenstack logs {name}"
        findings = [replace(found, fix=found.fix.replace(logs, f"{logs} --failed")) for found in failure.findings]
        if findings == failure.findings:
            findings.append(Finding("info", f"The log of the failed start: {logs} --failed", code="failed-log"))
        failure.findings = findings
