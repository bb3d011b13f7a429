"""The second step of `up`: how what will run differs from what does run. `--dry-run` prints this and stops."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from qwenstack.agents.review import template_findings
from qwenstack.compose import names
from qwenstack.compose.firewall import check_firewall
from qwenstack.compose.render import compose_data
from qwenstack.engines import engine_for
from qwenstack.hub.commits import hub_models, source_of
from qwenstack.hub.stored import find_stored
from qwenstack.preparing.remembered import as_source
from qwenstack.recipe.differences import differences, dotted
from qwenstack.recipe.layers import setting_layer
from qwenstack.recipe.locations import is_commit
from qwenstack.recipe.members import of_each
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import printable, redact
from qwenstack.runtime.compose import HASH_LABEL
from qwenstack.runtime.images import image_id, is_same_name
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack, containers_of, get_stack
from qwenstack.stack.checks import check_host, check_needs
from qwenstack.stack.cluster.nodes import Node
from qwenstack.stack.deployment import Deployment, compose_project, override_files
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.guest import refuse_changes
from qwenstack.stack.keys import held_key, key_change
from qwenstack.stack.pausing import stacks_to_replace
from qwenstack.stack.resolve import UpRequest
from qwenstack.state.stacks import LastGood, hand_edits, load_last_good

Action = Literal["create", "change", "start", "resume", "keep"]

_HEADINGS: dict[Action, str] = {
    "create": "will be created",
    "change": "will be replaced",
    "start": "is unchanged, and will be started",
    "resume": "is unchanged, and will be resumed",
    "keep": "already runs with these settings",
}


@dataclass(frozen=True)
class Plan:
    wanted: Deployment
    before: Stack | None
    stops: Sequence[str]
    """The other stacks that make room for it."""
    replaces_containers: bool = False
    reloads: bool = False
    """The engine must start again to read a file, even if its container stays."""
    downloads: Sequence[Recipe] = ()
    """The models that the host lacks."""
    changes: Sequence[str] = ()
    dropped: Sequence[str] = ()
    """The fields that an earlier `--set` gave and that now lose that value."""
    set_fields: Sequence[str] = ()
    """The fields that owe their value to a `--set`, from now on."""
    stamps: dict[str, str] = field(default_factory=dict)
    workers: Mapping[Node, "Plan"] = field(default_factory=dict)
    """The plans of the stack's other machines."""

    @property
    def name(self) -> str:
        return self.wanted.recipe.name

    @property
    def is_guest(self) -> bool:
        return self.before is not None and self.before.is_guest

    @property
    def action(self) -> Action:
        if self.before is None:
            return "create"
        if self.replaces_containers or self.reloads:
            return "change"
        if self.before.state == "paused":
            return "resume"
        return "keep" if self.before.is_running else "start"

    def lines(self) -> list[str]:
        lines = [f"{self.name} {_HEADINGS[self.action]}{':' if self.changes else '.'}"]
        lines += [f"  {change}" for change in self.changes]
        lines += [f"That downloads {model.model}." for model in self.downloads]
        lines += [f"That stops {other}." for other in self.stops]
        for node, plan in self.workers.items():
            lines.append(f"It includes {node}.")
            lines += [f"That downloads {model.model} there." for model in plan.downloads]
            lines += [f"That stops {other} there." for other in plan.stops]
        if self.dropped:
            command = f"qwenstack up {as_source(self.name)} --set KEY=VALUE"
            lines.append(f"To change one setting and keep the others: {command}")
        return lines


def plan_for(wanted: Deployment, request: UpRequest, host: DockerHost) -> Plan:
    """Compare the deployment with what runs, and raise if it cannot start here."""
    recipe = wanted.recipe
    before = get_stack(host.daemon, recipe.name)
    stops = stacks_to_replace(host.daemon, recipe.name, request.replace)
    if before and before.is_guest:
        refuse_changes(wanted, before, host.daemon)
        return Plan(wanted, before, stops)
    check_firewall(recipe)
    check_needs(wanted, stops, host)
    good = load_last_good(host.daemon.key, recipe.name)
    plan = _compare(wanted, before, good, stops, request.settings, host)
    is_loaded = before and before.holds_memory and good and not differences(good.recipe, recipe) and not plan.reloads
    if not is_loaded:
        check_host(recipe, stops, host, force=request.force)
    return plan


def report_template_faults(plan: Plan, host: DockerHost) -> None:
    """Warn of a chat template that fails some clients. A stack that stays as it is has been warned of already."""
    if plan.action != "keep" and not plan.is_guest and plan.wanted.running.served_task == "chat":
        for warning in of_each(plan.wanted.running, partial(template_findings, files_are_here=host.daemon.is_local)):
            host.report(str(warning))


def _compare(
    wanted: Deployment,
    before: Stack | None,
    good: LastGood | None,
    stops: Sequence[str],
    settings: Sequence[str],
    host: DockerHost,
) -> Plan:
    """Compose's own comparison decides whether containers are replaced. The rest only says why."""
    recipe = wanted.recipe
    moved = differences(good.recipe, recipe) if good else {}
    set_now = {name for setting in settings for name in dotted(setting_layer(setting).data)}
    set_before = set(good.set_fields if good else ())
    dropped = sorted(set_before.intersection(moved) - set_now)
    stamps, replaced = _mounted_files(wanted.running, before, good, host)
    downloads = _missing_models(wanted.running, good, host)
    stale = _stale_services(wanted, host)
    images = list(_moved_images(wanted.running, host))

    changes = [_describe(name, old, new, is_dropped=name in dropped) for name, (old, new) in moved.items()]
    if good:
        settled = differences(good.running, wanted.running).items()
        changes += [_describe(name, old, new) for name, (old, new) in settled if new and name not in moved]
    if before and not good and not is_same_name(before.image, recipe.image):
        changes.append(f"image: {before.image} -> {recipe.image}")
    if key := key_change(recipe.name, held_key(host.daemon, recipe.name), wanted.key):
        changes.append(key)
    if before and stale and not changes:
        causes = " or ".join([*map(str, override_files(recipe, host)), "the generated file or its variables"])
        changes.append(f"{', '.join(stale)}: Compose settings have changed, in {causes}")
    changes += [f"image: {image} now names another image" for image in images]
    changes += [f"{path} is not the file that the engine loaded" for path in replaced]
    changes += [f"undoes your edits to {path}, and keeps a copy" for path in hand_edits(host.daemon.key, recipe.name)]
    return Plan(
        wanted,
        before,
        stops,
        replaces_containers=bool(stale or images),
        reloads=bool(replaced or (before and downloads and host.daemon.is_local)),
        downloads=downloads,
        changes=[printable(redact(change)) for change in changes],
        dropped=dropped,
        set_fields=sorted(set_now | set_before.difference(moved)),
        stamps=stamps,
    )


def _missing_models(running: Recipe, good: LastGood | None, host: DockerHost) -> list[Recipe]:
    """A remote host's cache cannot be read from here, so it is taken to hold what has run there."""
    if host.daemon.is_local:
        return [model for model in hub_models(running) if not find_stored(model)]
    has_run = {source_of(model) for model in hub_models(good.running) if is_commit(model.revision)} if good else set()
    return [model for model in hub_models(running) if source_of(model) not in has_run]


def _stale_services(wanted: Deployment, host: DockerHost) -> list[str]:
    """Name the services whose containers Compose would make, replace or remove."""
    with compose_project(wanted, host) as project:
        will_run = project.hashes()
    labels = [container["Labels"] for container in containers_of(host.daemon, wanted.recipe.name)]
    runs = {each.get(names.SERVICE_LABEL, ""): each.get(HASH_LABEL) for each in labels}
    return sorted(service for service in will_run | runs if will_run.get(service) != runs.get(service))


def _moved_images(recipe: Recipe, host: DockerHost) -> Iterator[str]:
    """Name the images whose tags have moved since their containers were made."""
    services = compose_data(recipe)["services"]
    for container in containers_of(host.daemon, recipe.name):
        config = host.daemon.sdk.api.inspect_container(container["Id"])
        image = services.get(container["Labels"].get(names.SERVICE_LABEL), {}).get("image", "")
        if is_same_name(image, config["Config"]["Image"]) and image_id(host.daemon, image) != config["Image"]:
            yield image


def _mounted_files(
    recipe: Recipe, before: Stack | None, good: LastGood | None, host: DockerHost
) -> tuple[dict[str, str], list[str]]:
    """Stamp the files that the engine reads at its start, and name those that were replaced since.

    Compose sees only their paths. A stamp is a size, a time and an inode, since hashing would outlast the start.
    """
    mounts = [mount for mount in engine_for(recipe).launch(recipe).mounts if mount not in recipe.container.mounts]
    paths = [host.path(mount.source) for mount in mounts if mount.read_only]
    machine = machine_of(host.daemon)
    if not paths or not machine:
        return {}, []
    listing = machine.run(["find", "-L", *paths, "-maxdepth", "1", "-type", "f", "-printf", r"%C@ %s:%T@:%i %p\0"])
    loaded, stamps, replaced = good.stamps if good else {}, {}, []
    for entry in listing.stdout.split("\0")[:-1]:
        changed_at, stamp, path = entry.split(" ", 2)
        stamps[path] = stamp
        if before and (stamp != loaded[path] if path in loaded else float(changed_at) > before.started_at):
            replaced.append(path)
    return stamps, sorted(replaced)


def _describe(name: str, old: Any, new: Any, *, is_dropped: bool = False) -> str:
    return f"{name}: {_shown(old)} -> {_shown(new)}" + (" (drops an earlier --set)" if is_dropped else "")


def _shown(value: Any) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
