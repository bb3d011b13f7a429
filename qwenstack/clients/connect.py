"""`connect`: a client's settings for a stack, with what stands in their way."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from qwenstack.clients.definition import Definition, Values, load_definition
from qwenstack.clients.fitness import CANNOT_SERVE, model_for, obstacles, refusals
from qwenstack.clients.names import client_named
from qwenstack.clients.reach import Route, routes
from qwenstack.clients.settings_file import merged_text, plan_update, usual_path, write_update
from qwenstack.clients.target import Target
from qwenstack.engines import engine_for, engine_named
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.families import family_of
from qwenstack.findings import Finding
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.server import identify
from qwenstack.measure.target import with_client
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.prepare import prepare
from qwenstack.state.stacks import load_record

_PROBE_SECONDS = 20
_PLACES = {"container": "From a container", "remote": "From another machine"}


@dataclass(frozen=True)
class Connection:
    client: Definition
    values: Values
    target: Target
    model: str
    url: str
    routes: dict[str, Route]
    findings: list[Finding]

    @property
    def can_serve(self) -> bool:
        return all(finding.code != CANNOT_SERVE for finding in self.findings)

    @property
    def text(self) -> str:
        client, has_key = self.client, self.target.has_key
        if not client.script:
            return merged_text(client.files[0], self.values)
        script = client.preamble_with_key + (client.script_with_key or client.script) if has_key else client.script
        return str(self.values.fill(script))


@dataclass(frozen=True)
class Written:
    path: Path
    changed: bool
    backup: Path | None


def connection(client_name: str, stack_name: str | None = None, place: str | None = None) -> Connection:
    """`stack_name` may also be a recipe that is not running. `place` is `here`, `container` or `remote`."""
    client = load_definition(client_named(client_name))
    try:
        daemon = connect()
        stack = find_stack(daemon, stack_name)
    except QwenstackError:
        if stack_name is None or not (stack_name in builtin_names() or Path(stack_name).is_file()):
            raise
        return describe(client, _planned(prepare(stack_name)), place, findings=[_not_live(stack_name)])
    target, remote = _started(stack, daemon), None if daemon.is_local else daemon.url
    if stack.is_running:
        with open_endpoint(daemon, stack) as endpoint, suppress(ServerError):
            ask = partial(_ask, client=client, target=target)
            (live, failed), _ = with_client(replace(endpoint, model=""), _PROBE_SECONDS, ask)
            return describe(client, live, place, remote, failed)
    return describe(client, target, place, remote, findings=[_not_live(stack.name)])


def describe(
    client: Definition,
    target: Target,
    place: str | None = None,
    docker_url: str | None = None,
    failed: Mapping[str, ServerError] | None = None,
    findings: list[Finding] | None = None,
) -> Connection:
    ways, place, model = routes(target, docker_url), place or client.usually_from, model_for(client, target)
    values = Values(target, model, ways[place].url)
    advice = [f"Reach {ways[place].url} by running: {ways[place].setup}"] if ways[place].setup else []
    if target.has_key:
        advice.append(f"The stack has an API key. {API_KEY_VARIABLE} must hold it where the client runs.")
    advice += values.fill(client.advice + (client.advice_with_key if target.has_key else []))
    for other, words in _PLACES.items():
        if ways[other] != ways[place]:
            setup = f", after: {ways[other].setup}" if ways[other].setup else ""
            advice.append(f"{words} (--from {other}) it is {ways[other].url}{setup}")
    found = [*(findings or []), *obstacles(client, target, failed or {}), *(Finding("info", line) for line in advice)]
    return Connection(client, values, target, model, ways[place].url, ways, found)


def write(made: Connection, path: Path | None = None) -> list[Written]:
    """Merges into the client's files. `path` replaces the first, and the others go beside it."""
    files = made.client.files
    if not files:
        raise InputError(f"There is no settings file to write for {made.client.title}.", "Leave --write out.")
    paths = [usual_path(file) for file in files]
    if path:
        paths = [path.expanduser(), *(path.expanduser().with_name(other.name) for other in paths[1:])]
    # All are read before any is written, so that a refusal leaves everything as it was.
    updates = [plan_update(file, made.values, where) for file, where in zip(files, paths, strict=True)]
    return [Written(update.path, update.text is not None, write_update(update)) for update in updates]


def _not_live(name: str) -> Finding:
    return Finding(
        "warning",
        f"{name} is not answering, so these settings come from its recipe and were not tried.",
        "Run this again after `qwenstack up`.",
        code="not-live",
    )


def _planned(recipe: Recipe) -> Target:
    engine = engine_for(recipe)
    version = engine.version(recipe)
    return Target(
        name=recipe.name,
        engine=recipe.engine,
        engine_version=version.label if version.certain else None,
        models=recipe.served_names or [recipe.name],
        context=engine.settings(recipe).request_context,
        has_key=bool(recipe.require_api_key),
        bind=recipe.bind,
        port=recipe.port,
        container_port=engine.launch(recipe).port,
        on_host_network=recipe.cluster is not None,
        family=recipe.family,
    )


def _started(stack: Stack, daemon: Daemon) -> Target:
    if not stack.port or not stack.container_port:
        raise QwenstackError(f"{stack.name} serves no HTTP on this host.", "Use the cluster's node 0.")
    planned = _planned(recipe) if (recipe := load_record(daemon.key, stack.name)) else None
    return Target(
        name=stack.name,
        engine=stack.engine,
        engine_version=engine_named(stack.engine).version_in(stack.image)
        or (planned and planned.engine_version)
        or None,
        models=planned.models if planned and stack.model in planned.models else [stack.model],
        context=planned.context if planned else stack.context,
        has_key=bool(stack.api_key),
        bind=stack.bind,
        port=stack.port,
        container_port=stack.container_port,
        on_host_network=stack.on_host_network,
        family=planned.family if planned else family_of(stack.model),
    )


async def _ask(server: Client, client: Definition, target: Target) -> tuple[Target, dict[str, ServerError]]:
    """The server's own word on its name and context, and the probes that it refused."""
    context = await identify(server) or target.context
    models = target.models if server.model in target.models else [server.model]
    return replace(target, models=models, context=context), await refusals(server, client)
