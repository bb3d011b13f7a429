"""`key`: tell a stack's API key, or give it a new one."""

import os

from qwenstack.compose.firewall import check_firewall
from qwenstack.errors import QwenstackError
from qwenstack.loading import with_changes
from qwenstack.preparing.remembered import remembered
from qwenstack.progress import Progress, Report, silent
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.stacks import choose_name, get_stack, stack_name_in
from qwenstack.stack.docker_host import DockerHost, known_names
from qwenstack.stack.guest import not_ours_to_change
from qwenstack.stack.keys import held_key
from qwenstack.stack.resolve import UpRequest
from qwenstack.stack.up import bring_up
from qwenstack.state.keys import key_path, new_key, save_key
from qwenstack.state.stacks import stack_lock


def key(name: str | None = None, *, rotate: bool = False, report: Report = silent) -> str:
    """The key that clients need. `rotate` makes a new one first, and a running stack starts again with it."""
    daemon = connect()
    name = _chosen(daemon, name)
    if rotate:
        return _rotate(daemon, name, report)
    stack = get_stack(daemon, name)
    if stack and stack.is_running and stack.api_key:
        return stack.api_key
    held = held_key(daemon, name)
    if held.value:
        return held.value
    cause = (
        f"{name} had a key of your own, which qwenstack does not keep." if held.exists else f"{name} has no API key."
    )
    raise QwenstackError(cause, f"To have one made: qwenstack key {name} --rotate", code="no-key")


def _chosen(daemon: Daemon, name: str | None) -> str:
    if name and os.path.isfile(key_path(daemon.key, stack_name_in(name))):  # noqa: PTH113 - never raises
        return stack_name_in(name)  # also after `down`
    return choose_name(name, known_names(daemon))


def _rotate(daemon: Daemon, name: str, report: Report) -> str:
    fresh = new_key()
    with stack_lock(daemon.key, name):
        held_key(daemon, name)  # a file that cannot be read is not overwritten
        stack = get_stack(daemon, name)
        if stack and stack.is_guest:
            raise not_ours_to_change(stack, "API key")
        recipe = remembered(daemon.key, name) if stack else None
        if recipe:
            check_firewall(recipe)  # which would refuse the start only after the old key is retired
        # First, so that a full disk changes nothing, and so that the old key is retired even if the start fails.
        save_key(daemon.key, name, fresh, retires=stack.container_id if stack else None)
        if recipe and stack and (stack.state not in {"exited", "created"} or recipe.require_api_key is False):
            if recipe.require_api_key is False:
                recipe = with_changes(recipe, {"require_api_key": None})
            bring_up(UpRequest(recipe, api_key=fresh, keep_address=True), DockerHost(daemon, Progress(report)))
        else:
            report(f"{name} is not running. It takes its new key at the next `up` or `restart`.")
    if os.environ.get(API_KEY_VARIABLE):
        report(
            f"warning: {API_KEY_VARIABLE} holds another key, and the next `up` from this shell would go back to it.\n"
            f"  fix: export {API_KEY_VARIABLE}=$(qwenstack key {name})"
        )
    return fresh
