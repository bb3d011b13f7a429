"""The passing stack in which `tune` tries a recipe, so that the user's own keeps its last good one."""

from collections.abc import Iterator
from contextlib import contextmanager

from qwenstack.errors import QwenstackError
from qwenstack.loading import with_changes
from qwenstack.progress import Progress, Report
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.ports import port_problem
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.down import down
from qwenstack.stack.pausing import TRIAL_PORTS, paused, trial_stack_name
from qwenstack.stack.resolve import UpRequest
from qwenstack.stack.up import bring_up
from qwenstack.state.stacks import load_pause, stack_lock


@contextmanager
def trial_name_taken(daemon: Daemon, owner: str, report: Report) -> Iterator[str]:
    """Pause the stack `owner`, and hold the name of its trials."""
    name = trial_stack_name(owner)
    with stack_lock(daemon.key, name):
        if get_stack(daemon, name) and load_pause(daemon.key, owner) is None:
            raise QwenstackError(f"tune needs the name {name}, which a stack has.", f"qwenstack down {name}")
        with paused(daemon, owner, report):
            down(name, forget_key=True)  # left by a kill
            yield name


def set_apart(recipe: Recipe, name: str, daemon: Daemon) -> UpRequest:
    # Its own port keeps clients away from an unchecked candidate, and a reboot must not start it again.
    port = next((port for port in TRIAL_PORTS if not port_problem(daemon, "127.0.0.1", port, name)), TRIAL_PORTS[0])
    apart = {"name": name, "port": port, "bind": "127.0.0.1", "addons": None, "container": {"restart": "no"}}
    # Nor may a reverse proxy find it, and an override may hold labels, ports or the container's name.
    apart |= dict.fromkeys(["labels", "networks", "compose_override", "publish", "service"])
    apart["served_names"] = recipe.served_names or [recipe.name]
    return UpRequest(with_changes(recipe, apart), rollback=False, keep_address=True)


@contextmanager
def trial_stack(daemon: Daemon, recipe: Recipe, name: str, report: Report) -> Iterator[tuple[Stack, Endpoint]]:
    try:
        stack = bring_up(set_apart(recipe, name, daemon), DockerHost(daemon, Progress(report)))
        with open_endpoint(daemon, stack) as endpoint:
            yield stack, endpoint
    finally:
        down(name, forget_key=True)
