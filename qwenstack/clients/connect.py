"""`connect`: a client's settings for a stack, with what stands in their way."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from qwenstack.agents.repair import repaired
from qwenstack.agents.review import Review, review
from qwenstack.agents.sound_template import with_sound_templates
from qwenstack.clients.definition import Definition, Placeholders
from qwenstack.clients.fitness import CANNOT_SERVE, cures_for, model_for, obstacles, outcomes_of, shape_of
from qwenstack.clients.reach import Route, routes
from qwenstack.clients.settings_file import merged_text, patch_for
from qwenstack.clients.target import ServedStack
from qwenstack.clients.trust import exported_authorities, trust_file
from qwenstack.compose.names import network_name
from qwenstack.engines import engine_for, engine_named
from qwenstack.engines.weights import projector_of
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.families import family_of
from qwenstack.findings import Finding
from qwenstack.hub.chat_template import chat_template
from qwenstack.measure.address import root_url
from qwenstack.measure.agent_trial import AgentOutcome
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.server import identify, takes_images
from qwenstack.measure.target import with_client
from qwenstack.preparing.inputs import input_files
from qwenstack.preparing.prepare import prepare
from qwenstack.progress import Report, silent
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.members import for_listed_model, member_named, members
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import Daemon, connect, current_key
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.team.https import authority_of
from qwenstack.state.output_file import OutputFile
from qwenstack.state.stacks import load_record

KEY_ADVICE = "key-in-variable"
_PROBE_SECONDS = 20
_PLACES = {"container": "From a container", "remote": "From another machine"}


@dataclass(frozen=True)
class Evidence:
    """What was learnt of how the stack treats the client."""

    outcomes: Mapping[str, AgentOutcome] = field(default_factory=dict)
    review: Review = field(default_factory=Review)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Connection:
    client: Definition
    values: Placeholders
    target: ServedStack
    model: str
    url: str
    routes: dict[str, Route]
    findings: list[Finding]
    api_key: str | None = field(default=None, repr=False)

    @property
    def can_serve(self) -> bool:
        return all(finding.code != CANNOT_SERVE for finding in self.findings)

    @property
    def text(self) -> str:
        client, has_key = self.client, self.target.has_key
        if not client.script:
            return merged_text(client.files[0], patch_for(client.files[0], self.values))
        script = client.preamble_with_key + (client.script_with_key or client.script) if has_key else client.script
        cures = [f"{line}\n" for name, line in client.script_cures.items() if name in self.values.cures]
        trust = f"{client.trust_line}\n" if client.trust_line and self.target.trust_file else ""
        return str(self.values.fill(trust + script)) + "".join(cures)


def connection(
    client: Definition,
    stack_name: str | None = None,
    place: str | None = None,
    url: str | None = None,
    model: str | None = None,
) -> Connection:
    """`stack_name` may also be a recipe that is not running. `place` is `here`, `container` or `remote`.

    `url` is where the client finds the stack. Without a stack's name, the server there is asked, and no Docker.
    `model` is one of several that it serves, by default the first.
    """
    url = None if url is None else root_url(url)
    if url and stack_name is None:
        return _to_server(client, url, model)
    daemon, stack, whole = _find(stack_name)
    if (task := stack.task if stack else whole.served_task if whole else "chat") != "chat":
        cause = f"The settings for {client.title} are for a chat model, and this is one to {task} with."
        raise InputError(cause, "Name a stack with a chat model. `qwenstack status` shows this one's address.")
    recipe, served = member_named(whole, model) if whole else None, _served(stack, whole)
    is_here = daemon is None or daemon.is_local
    reviewed = Review()
    if recipe and is_here and client.needs.shape:
        reviewed = review(with_sound_templates(recipe), shape_of(client), files_are_here=True)
    about: dict[str, Any] = {"served": served, "with_images": _with_images(whole), "daemon_key": current_key()}
    if not (daemon and stack):
        assert recipe
        return describe(
            client,
            replace(_planned(recipe), **about),
            place,
            None,
            Evidence({}, reviewed, [_not_live(recipe.name)]),
            url,
        )
    if stack.models:
        stack = replace(stack, model=recipe.served_name if recipe else model or stack.model)
    target, evidence = replace(_started(stack, recipe), **about), Evidence({}, reviewed, [_not_live(stack.name)])
    if stack.is_running:
        with open_endpoint(daemon, stack) as endpoint, suppress(ServerError):
            ask = partial(_ask, client=client, target=target)
            (target, outcomes), _ = with_client(
                replace(endpoint, model=stack.model if served else ""), _PROBE_SECONDS, ask
            )
            evidence = Evidence(outcomes, reviewed)
    if authority := authority_of(daemon, stack):
        target = replace(target, trust_file=str(trust_file(target, authority)))
    made = describe(client, target, place, None if is_here else daemon.url, evidence, url)
    return replace(made, api_key=stack.api_key)


def describe(
    client: Definition,
    target: ServedStack,
    place: str | None = None,
    docker_url: str | None = None,
    evidence: Evidence | None = None,
    url: str | None = None,
) -> Connection:
    ways = dict.fromkeys(["here", *_PLACES], Route(url)) if url else routes(target, docker_url)
    place, model, seen = place or client.usually_from, model_for(client, target), evidence or Evidence()
    if place not in ways:
        fix = "Give the address of your proxy with --url, or use --from container."
        raise InputError(f"{target.name} publishes no port.", fix, code="not-published")
    if not ways[place].url.startswith("https:"):
        target = replace(target, trust_file="")
    values = Placeholders(target, model, ways[place].url, cures_for(client, seen.outcomes, seen.review))
    found = [*seen.findings, *obstacles(client, target, seen.outcomes, seen.review)]
    if target.served and target.models[0] != next(iter(target.served)):
        found = [replace(each, fix=for_listed_model(target.models[0], each.fix)) for each in found]
    if ways[place].setup:
        found.append(Finding("info", f"Reach {ways[place].url} by running: {ways[place].setup}", code="reach"))
    if target.trust_file and not client.trust_line and not any(file.with_trust_file for file in client.files):
        export = values.fill(f"export {client.trust_variable}=<trust_file:sh>")
        found.append(Finding("info", f"{client.title} trusts the stack only after: {export}", code="trust"))
    advice = []
    if target.served:
        names = (f"{name} (context {context})" if context else name for name, context in target.served.items())
        advice.append(f"{target.name} serves {', '.join(names)}. These settings use {model}; --model picks another.")
    if target.models[0] not in target.with_images:
        advice.append(f"{model} takes no images.")
    if target.has_key and not client.keeps_keys_itself:
        fetch = f": export {API_KEY_VARIABLE}=$({values.key_command})" if values.key_command else "."
        lines = [f"These settings take the API key from {API_KEY_VARIABLE}{fetch}", *client.advice_with_key]
        found += [Finding("info", line, code=KEY_ADVICE) for line in values.fill(lines)]
    advice += values.fill(client.advice)
    for other, words in _PLACES.items():
        if other in ways and ways[other] != ways[place]:
            setup = f", after: {ways[other].setup}" if ways[other].setup else ""
            advice.append(f"{words} (--from {other}) it is {ways[other].url}{setup}")
    found += [Finding("info", line) for line in advice]
    return Connection(client, values, target, model, ways[place].url, ways, found)


def write_template(stack_name: str | None, path: Path, report: Report = silent) -> tuple[Path, Path | None]:
    """Writes the stack's chat template, made to suit agents. Returns the file, and its backup if it needed one."""
    daemon, _, recipe = _find(stack_name)
    is_here = daemon is None or daemon.is_local
    template = chat_template(recipe.model_copy(update={"repair_template": False})) if recipe and is_here else None
    if not (recipe and template):
        raise InputError(
            "The stack's chat template is not on this machine.",
            "Run this on the stack's host, after `qwenstack pull`. A template of your own goes in `chat_template`.",
            code="template-not-here",
        )
    file = OutputFile(path, input_files(stack_name or recipe.name, recipe))
    return file.path, file.write(repaired(template), report)


def _find(name: str | None) -> tuple[Daemon | None, Stack | None, Recipe | None]:
    """A stack with its recipe if that is known, or else a recipe alone."""
    try:
        daemon = connect()
        stack = find_stack(daemon, name)
    except QwenstackError:
        if name is None or not (name in named_recipes() or Path(name).is_file()):
            raise
        return None, None, prepare(name)
    with suppress(QwenstackError):
        return daemon, stack, load_record(daemon.key, stack.name)
    return daemon, stack, None  # the containers say enough without a damaged record


def _to_server(client: Definition, url: str, model: str | None) -> Connection:
    key = os.environ.get(API_KEY_VARIABLE)
    name = re.sub(r"[^a-z0-9]+", "-", urlsplit(url).netloc.lower()).strip("-")
    unknown = ServedStack(name, None, None, [], None, bool(key), "", None, "", "", False, family_of(""), is_stack=False)
    try:
        ask = partial(_ask, client=client, target=unknown)
        (target, outcomes), _ = with_client(Endpoint(url, model or "", key), _PROBE_SECONDS, ask)
    except ServerError as error:
        if error.findings[0].code == "server-away":
            error.findings.append(Finding("info", "If only the client can reach that URL, name the stack too."))
        raise
    for outcome in outcomes.values():
        if outcome.error and outcome.error.findings[0].code == "server-key":
            raise outcome.error
    if url.startswith("https:") and (authority := exported_authorities()):
        target = replace(target, trust_file=str(trust_file(target, authority)))
    return replace(describe(client, target, evidence=Evidence(outcomes), url=url), api_key=key)


def _not_live(name: str) -> Finding:
    return Finding(
        "warning",
        f"{name} is not answering, so these settings come from its recipe and were not tried.",
        "Run this again after `qwenstack up`.",
        code="not-live",
    )


def _served(stack: Stack | None, recipe: Recipe | None) -> dict[str, int | None]:
    listed = members(recipe) if recipe and recipe.more_models else []
    contexts = {member.served_name: engine_for(member).settings(member).request_context for member in listed}
    return {name: contexts.get(name) for name in stack.models} if stack else contexts


def _with_images(recipe: Recipe | None) -> frozenset[str]:
    return frozenset(member.served_name for member in (members(recipe) if recipe else []) if projector_of(member))


def _planned(recipe: Recipe) -> ServedStack:
    engine = engine_for(recipe)
    version = engine.settings(recipe).version
    return ServedStack(
        name=recipe.name,
        engine=recipe.engine,
        engine_version=version.label if version.certain else None,
        models=recipe.served_names or [recipe.name],
        context=engine.settings(recipe).request_context,
        has_key=bool(recipe.require_api_key),
        bind=recipe.bind,
        port=recipe.port if recipe.publish else None,
        inner_url=f"http://{recipe.name}:{engine.launch(recipe).port}",
        network=network_name(recipe.name),
        on_host_network=recipe.cluster is not None,
        family=recipe.family,
        scheme="https" if recipe.uses_https else "http",
    )


def _started(stack: Stack, recipe: Recipe | None) -> ServedStack:
    if not stack.container_port:
        raise QwenstackError(f"{stack.name} serves no HTTP on this host.", "Use the cluster's node 0.")
    planned = _planned(recipe) if recipe else None
    return ServedStack(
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
        inner_url=stack.inner_url,
        network=next(iter(stack.networks), network_name(stack.name)),
        on_host_network=stack.on_host_network,
        family=planned.family if planned else family_of(stack.model),
        scheme=stack.scheme,
    )


async def _ask(server: Client, client: Definition, target: ServedStack) -> tuple[ServedStack, dict[str, AgentOutcome]]:
    """The server's own word on its name and context, and how it takes the client's requests."""
    context = await identify(server) or target.context
    models = target.models if server.model in target.models else [server.model]
    if not target.is_stack:
        target = replace(target, engine=server.engine, family=server.family)
    with_images = target.with_images
    with suppress(ServerError):  # then the recipe's word stands
        with_images = with_images | {models[0]} if await takes_images(server) else with_images - {models[0]}
    return replace(target, models=models, context=context, with_images=with_images), await outcomes_of(server, client)
