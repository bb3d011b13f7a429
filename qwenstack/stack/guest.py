"""A stack in somebody else's Compose project. That project's files decide what it is, so it is never replaced here."""

import os
import re
import shlex

from qwenstack.engines import engine_for
from qwenstack.errors import QwenstackError
from qwenstack.progress import Progress, Report
from qwenstack.recipe.schema import STACK_NAME, Health, Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.containers import start_containers, unpause_stack
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.images import is_same_name
from qwenstack.runtime.inside import setup_of
from qwenstack.runtime.stacks import Stack, list_stacks
from qwenstack.stack.start import await_answer, explained
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import stack_lock_key


def guest_named(daemon: Daemon, name: str) -> Stack | None:
    return next((stack for stack in list_stacks(daemon) if stack.name == name and stack.is_guest), None)


def up_by_name(name: str, *, has_changes: bool, report: Report) -> Stack | None:
    """For `up NAME`, where no recipe is known. None if there is no such guest."""
    try:
        daemon = connect()
    except QwenstackError:
        return None
    if not re.fullmatch(STACK_NAME, name) or not (stack := guest_named(daemon, name)):
        return None
    if has_changes:
        raise not_ours_to_change(stack, "settings")
    with exclusive(stack_lock_key(daemon.key, name), f"the stack {name}"), explained():
        return start_in_place(stack, daemon, Progress(report), Health().start_period)


def refuse_changes(recipe: Recipe, stack: Stack, daemon: Daemon, api_key: str | None = None) -> None:
    """Its port, mounts and networks are not compared, as a project's variables and overrides often move them."""
    launch, setup = engine_for(recipe).launch(recipe), setup_of(daemon, stack)
    key = None if recipe.require_api_key is False else api_key or os.environ.get(API_KEY_VARIABLE) or stack.api_key
    differs = {
        "image": not is_same_name(recipe.image, stack.image),
        "command": list(launch.argv) != setup.argv,
        "environment": not launch.env.items() <= setup.env.items(),
        "API key": key != stack.api_key or (recipe.require_api_key and not key),
    }
    if changed := [what for what, is_different in differs.items() if is_different]:
        raise not_ours_to_change(stack, " and ".join(changed))


def not_ours_to_change(stack: Stack, what: str) -> QwenstackError:
    return QwenstackError(
        f"{stack.name} belongs to the Compose project {stack.project}, which decides its {what}. Nothing was changed.",
        f"Render its file again or set {API_KEY_VARIABLE} in that project, and run there: "
        f"docker compose up -d {shlex.quote(stack.service)}\n"
        f"To start it as it is: qwenstack restart {stack.name}. For a second stack, give another --name.",
        code="other-project",
    )


def start_in_place(stack: Stack, daemon: Daemon, progress: Progress, patience: int) -> Stack:
    """Nothing is recorded, or a restart after that project's `down` would make a second stack outside it."""
    progress.enter("starting", f"{stack.name} as the Compose project {stack.project} made it, ports and mounts too")
    unpause_stack(daemon, stack.name)
    start_containers(daemon, stack.name)
    stack = await_answer(daemon, stack.name, stack, progress, patience)
    progress.enter("ready")
    return stack
