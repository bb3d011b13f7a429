"""The first step of `up`: what will run, from a recipe, the host, and what the stack has had until now."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from qwenstack.agents.sound_template import with_sound_templates
from qwenstack.building.verify import with_version_of_image
from qwenstack.compose import names
from qwenstack.compose.caches import kept_caches
from qwenstack.engines import checked
from qwenstack.engines.devices import visible_gpus
from qwenstack.engines.hazards import known_hazards, precautions, with_precautions
from qwenstack.errors import QwenstackError
from qwenstack.host.access import gpu_variables
from qwenstack.host.flavour import adapted
from qwenstack.host.probe import probe_host
from qwenstack.hub.commits import as_before, as_stored, model_variables, with_each_model
from qwenstack.hub.local import resolve_local
from qwenstack.hub.lookup import models_for, with_prediction_file
from qwenstack.hub.task import with_stated_task
from qwenstack.loading import with_changes
from qwenstack.preparing.preflight import host_for
from qwenstack.recipe.differences import differences
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.stacks import environment_of, find_stack, get_stack
from qwenstack.sizing.together import together
from qwenstack.stack.cluster.nodes import peer_urls
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.guest import guest_named
from qwenstack.stack.keys import HeldKey, choose_key, exported_key, held_key, with_key
from qwenstack.stack.pausing import stacks_to_replace
from qwenstack.stack.team.https import host_name_variables
from qwenstack.state.stacks import load_last_good, load_record
from qwenstack.userpath import user_path


@dataclass(frozen=True)
class UpRequest:
    """What `up` is asked to do. Making one checks the recipe, so a bad one is reported even without Docker."""

    recipe: Recipe
    force: bool = False
    """Go on although the host seems unable to run it."""
    rollback: bool = True
    """Bring the last good recipe back if this one fails to start. The failure is raised either way."""
    settings: Sequence[str] = ()
    """The `--set` values that the recipe already holds. A later `up` that drops one says so."""
    replace: Sequence[str] = ()
    """Other stacks, which are stopped to make room, and brought back if this one fails."""
    api_key: str | None = field(default=None, repr=False)
    """Wins over an exported key and over the stack's own."""
    keep_address: bool = False
    """Ignore the port and the address that this shell exports."""
    commits: Recipe | None = None
    """The same recipe with its models at the commits to start, in place of those that ran last."""
    peers: Sequence[str] = ()
    """The machines of a cluster's other nodes, as `--peer` takes them. By default, those that the stack has."""

    def __post_init__(self) -> None:
        checked(self.recipe)
        peer_urls(self.recipe, self.peers)


def resolve(request: UpRequest, host: DockerHost) -> Deployment:
    daemon = host.daemon
    recipe = request.recipe if request.keep_address else with_exported_address(request.recipe)
    if daemon.is_local:
        recipe = resolve_local(recipe)
    if guest := guest_named(daemon, recipe.name):
        key = request.api_key or exported_key() or guest.api_key
        return Deployment(recipe, recipe, {}, None if recipe.require_api_key is False else key, {})
    recipe = adapted(with_prediction_file(recipe), daemon, host.report)
    if recipe.more_models and not recipe.loaded_models:
        recipe = recipe.model_copy(update={"loaded_models": _models_at_once(recipe, request, host)})
    variables = cache_variables(recipe, host) | gpu_variables(recipe, daemon) | host_name_variables(recipe, daemon)
    key = request.api_key or choose_key(recipe, _key_in_use(recipe, request, host))
    running = with_key(_with_precautions(recipe, host), key)
    if request.commits:
        running = as_before(running, request.recipe, request.commits)
    elif good := load_last_good(daemon.key, recipe.name):
        running = as_before(running, good.recipe, good.running)
    wanted = Deployment(recipe, running, variables, key, _passed_on_before(recipe, host))
    return with_fetched(wanted, host)


def with_fetched(wanted: Deployment, host: DockerHost) -> Deployment:
    """Settle what depends on the image and the model, if they are there. After a download, `fetch` calls this again."""
    running = with_version_of_image(wanted.running, host.daemon)
    if host.daemon.is_local:
        running = with_sound_templates(with_stated_task(with_each_model(running, as_stored)))
    return replace(wanted, running=running, variables=wanted.variables | model_variables(running, host.daemon))


def with_exported_address(recipe: Recipe) -> Recipe:
    """Apply QWENSTACK_PORT and QWENSTACK_BIND, as plain Compose would."""
    for setting, variable in {"port": names.PORT_VARIABLE, "bind": names.BIND_VARIABLE}.items():
        if os.environ.get(variable) and not recipe.cluster:
            recipe = with_changes(recipe, {setting: os.environ[variable]}, f"the variable {variable}")
    return recipe


def cache_variables(recipe: Recipe, host: DockerHost) -> dict[str, str]:
    """Name the folder for compiled kernels. Compose would look for it in this machine's home, or in the snap's."""
    if not kept_caches(recipe):
        return {}
    exported = os.environ.get(names.CACHE_VARIABLE) if host.daemon.is_local else None
    return {names.CACHE_VARIABLE: str(user_path(exported).absolute()) if exported else host.path("~/.cache")}


def _key_in_use(recipe: Recipe, request: UpRequest, host: DockerHost) -> HeldKey:
    """The stack's own key. One that has none takes over that of the stack whose port it takes over."""
    own = held_key(host.daemon, recipe.name)
    if not own.exists:
        for other in stacks_to_replace(host.daemon, recipe.name, request.replace):
            if find_stack(host.daemon, other).port == recipe.port:
                return held_key(host.daemon, other)
    return own


def _with_precautions(recipe: Recipe, host: DockerHost) -> Recipe:
    """Turn off what is reported to hang this host's cards."""
    if not recipe.uses_gpu or not known_hazards(recipe.engine):
        return recipe
    gpus = visible_gpus(recipe, probe_host(host.daemon))
    for reason in precautions(recipe, gpus).reasons:
        host.report(reason)
    return with_precautions(recipe, gpus)


def _models_at_once(recipe: Recipe, request: UpRequest, host: DockerHost) -> int:
    """How many of its models the stack may load, as `fit` works it out."""
    daemon, limit = host.daemon, 1
    leaving = stacks_to_replace(daemon, recipe.name, request.replace)
    probed = host_for(recipe.name, daemon, gpus=recipe.uses_gpu, leaving=leaving)
    with suppress(QwenstackError):
        limit = together(recipe, probed, models_for(probed, ask_hub=recipe.uses_gpu)).most
    # Free memory varies from one minute to the next, which is no reason to replace a stack that runs.
    stack, before = get_stack(daemon, recipe.name), load_record(daemon.key, recipe.name)
    if stack and stack.is_running and before and set(differences(before, recipe)) == {"loaded_models"}:
        limit = max(limit, before.loaded_models or 1)
    host.report(f"{limit} of the {len(members(recipe))} models can be loaded at once; `qwenstack fit` says why.")
    return limit


def _passed_on_before(recipe: Recipe, host: DockerHost) -> dict[str, str]:
    """What an earlier shell handed to the stack's container, and this one does not set."""
    stack = get_stack(host.daemon, recipe.name)
    had = environment_of(host.daemon.sdk.api.inspect_container(stack.container_id)) if stack else {}
    return {name: had[name] for name in [*recipe.pass_env, "HF_TOKEN"] if had.get(name) and name not in os.environ}
