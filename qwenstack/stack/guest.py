"""A stack in somebody else's Compose project. That project's files decide what it is, so it is never replaced here."""

import re
import shlex
from contextlib import suppress

from qwenstack.compose.keys import guarded_launch
from qwenstack.engines import engine_for
from qwenstack.errors import QwenstackError
from qwenstack.preparing.remembered import is_recipe
from qwenstack.recipe.schema import STACK_NAME
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.images import is_same_name
from qwenstack.runtime.inside import setup_of
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.start import announce, start


def guest_named(daemon: Daemon, name: str) -> Stack | None:
    with suppress(QwenstackError):  # one whose engine is unknown can still be removed
        if (stack := get_stack(daemon, name)) and stack.is_guest:
            return stack
    return None


def guest_meant_by(source: str | None) -> Stack | None:
    """The guest that `up NAME` names, where NAME is no recipe."""
    with suppress(QwenstackError):  # a wrong name is reported even where Docker is missing
        if source and re.fullmatch(STACK_NAME, source) and not is_recipe(source):
            return guest_named(connect(), source)
    return None


def start_guest(guest: Stack, host: DockerHost, *, has_changes: bool) -> Stack:
    """Start it as its project made it."""
    if has_changes:
        raise not_ours_to_change(guest, "settings")
    with host.holding(guest.name):
        stack = start(guest.name, host)
    return announce(stack, host)


def refuse_changes(wanted: Deployment, guest: Stack, daemon: Daemon) -> None:
    """Raise unless the guest is this deployment. A project often moves its port, mounts and networks, which is fine."""
    recipe = wanted.recipe
    launch, setup = engine_for(recipe).launch(recipe), setup_of(daemon, guest)
    differs = {
        "image": not is_same_name(recipe.image, guest.image),
        "command": setup.argv not in (list(launch.argv), list(guarded_launch(recipe).argv)),
        "environment": not launch.env.items() <= setup.env.items(),
        "API key": wanted.key != guest.api_key or (recipe.require_api_key and not wanted.key),
    }
    if changed := [what for what, is_different in differs.items() if is_different]:
        raise not_ours_to_change(guest, " and ".join(changed))


def not_ours_to_change(stack: Stack, what: str) -> QwenstackError:
    return QwenstackError(
        f"{stack.name} belongs to the Compose project {stack.project}, which decides its {what}. Nothing was changed.",
        f"Render its file again or set {API_KEY_VARIABLE} in that project, and run there: "
        f"docker compose up -d {shlex.quote(stack.service)}\n"
        f"To start it as it is: qwenstack restart {stack.name}. For a second stack, give another --name.",
        code="other-project",
    )
