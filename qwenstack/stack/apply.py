"""The fourth step of `up`: run the Compose file and await the answer, or put back what was there."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from qwenstack.compose import names
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.loading import encoders_of, with_changes
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.answers import NoAnswer, confirm_encodes
from qwenstack.runtime.containers import stop_stack, unpause_stack
from qwenstack.runtime.daemon import Daemon, key_of
from qwenstack.runtime.endpoint import open_endpoint
from qwenstack.runtime.images import image_id
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack.cluster.logs import whole_log
from qwenstack.stack.cluster.nodes import Node, nodes_of
from qwenstack.stack.cluster.stopping import stop_everywhere
from qwenstack.stack.deployment import Deployment, compose_project, compose_text
from qwenstack.stack.docker_host import DockerHost, explained
from qwenstack.stack.doors import open_doors
from qwenstack.stack.keys import HeldKey, choose_key, held_key, with_key
from qwenstack.stack.pausing import replacing
from qwenstack.stack.plan import Plan
from qwenstack.stack.start import start
from qwenstack.stack.watch import StartFailed
from qwenstack.state.stacks import (
    LastGood,
    load_last_good,
    save_failed_log,
    save_last_good,
    save_peers,
    write_compose_file,
)


def apply(plan: Plan, host: DockerHost, *, rollback: bool) -> Stack:
    if plan.workers:  # before anything starts there, so that `down` finds it even if this command is killed
        save_peers(host.daemon.key, plan.name, [node.url for node in plan.workers])
    replaces_others = any(each.stops for each in [plan, *plan.workers.values()])
    way_back = WayBack.of(plan.name, host, replaces_others=replaces_others) if rollback else None
    with ExitStack() as room:
        room.enter_context(replacing(plan.name, plan.stops, host))
        for node, own in plan.workers.items():
            room.enter_context(replacing(plan.name, own.stops, node.host(host)))
        if plan.is_guest:
            return start(plan.name, host, plan.wanted.recipe.health.start_period)
        workers = {} if plan.action == "keep" else {node: own.wanted for node, own in plan.workers.items()}
        try:
            return _deploy(plan.wanted, workers, host, reload=plan.reloads)
        except StartFailed as failure:
            if way_back:
                way_back.take(failure, plan.wanted, host)
            raise


def _deploy(
    deployment: Deployment, workers: Mapping[Node, Deployment], host: DockerHost, *, reload: bool = False
) -> Stack:
    recipe, daemon = deployment.running, host.daemon
    text = compose_text(deployment, host)
    file = write_compose_file(daemon.key, recipe.name, text, deployment.variables, host.report)
    if reload and not workers:  # with those, `start` stops every node
        unpause_stack(daemon, recipe.name)
        stop_stack(daemon, recipe.name)  # Docker mounts a path anew at every start
    # vLLM sizes its cache from free memory, so add-ons wait for it, except the proxy through which it answers.
    first = [recipe.service]
    if "proxy" in recipe.addons:
        first.append(names.addon_service(recipe.service, names.PROXY_SERVICE))
    with compose_project(deployment, host, file) as project:
        stack = start(recipe.name, host, recipe.health.start_period, launch=partial(project.up, first), workers=workers)
        if later := [service for service in project.services() if service not in first]:
            try:
                project.up(later)
                _await_encoders(recipe, stack, host)
            except QwenstackError as error:
                raise StartFailed.from_findings(error.findings) from None
    if deployment.key and (open_routes := open_doors(daemon, stack)):
        raise StartFailed.from_findings([*open_routes, *stop_everywhere(daemon, recipe.name)])
    return stack


def _await_encoders(recipe: Recipe, stack: Stack, host: DockerHost) -> None:
    """Ask each through the stack's own address, until it has loaded."""
    for name, encoder in encoders_of(recipe).items():
        host.report(f"waiting for the add-on {name}")
        deadline = time.monotonic() + encoder.health.start_period
        with open_endpoint(host.daemon, stack) as endpoint:
            while True:
                try:
                    confirm_encodes(replace(endpoint, model=encoder.served_name, task=encoder.served_task), 60)
                    break
                except NoAnswer:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.5)


@dataclass(frozen=True)
class WayBack:
    """What a rollback restores: the last recipe that answered, on its image and with its key."""

    good: LastGood
    key: HeldKey
    workers: Mapping[Node, LastGood] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, host: DockerHost, *, replaces_others: bool) -> Self | None:
        """Call it before the start, which replaces the container that holds the key."""
        stack, good = get_stack(host.daemon, name), load_last_good(host.daemon.key, name)
        # It is only known to fit beside the stacks that come back if it was running beside them.
        has_room = not replaces_others or (stack and stack.is_running)
        nodes = nodes_of(host.daemon.url, name)[1:]
        workers = {node: own for node in nodes if (own := load_last_good(key_of(node.url), name))}
        if not (good and has_room and len(workers) == len(nodes)):
            return None
        return cls(good, held_key(host.daemon, name), workers)

    def take(self, failure: QwenstackError, failed: Deployment, host: DockerHost) -> None:
        """Roll back, and add how that went to the failure's findings."""
        left = get_stack(host.daemon, failed.recipe.name)
        try:
            earlier = self._deployment(failed, host)
            if earlier == failed:
                return
            if left and not left.is_running:
                _keep_log(failure, left, host)
            host.progress.enter("rolling back", "to the last recipe that answered")
            with explained():
                workers = {node: _as_it_ran(own, None, failed, node.connect()) for node, own in self.workers.items()}
                stack = _deploy(earlier, workers, host)
            save_last_good(host.daemon.key, replace(self.good, container_id=stack.container_id))
            for node, own in self.workers.items():
                save_last_good(key_of(node.url), own)
        except QwenstackError as error:
            cause = "The last good recipe could not be brought back."
            failure.findings.append(
                Finding("warning", cause, "Run `qwenstack doctor`.", error.cause, "rollback-failed")
            )
            return
        cause = f"Rolled back: the last good recipe is running again at {stack.url}"
        if earlier.key != failed.key:
            cause += ", with its earlier API key" if earlier.key else ", without an API key, as before"
        failure.findings.append(Finding("info", f"{cause}.", code="rolled-back"))

    def _deployment(self, failed: Deployment, host: DockerHost) -> Deployment:
        key = self.key.value or (choose_key(self.good.running, self.key) if self.key.exists else None)
        return _as_it_ran(self.good, key, failed, host.daemon)


def _as_it_ran(good: LastGood, key: str | None, failed: Deployment, daemon: Daemon) -> Deployment:
    running = good.running
    if image_id(daemon, running.image) != good.image_id and image_id(daemon, good.image_id):
        running = with_changes(running, {"image": good.image_id})  # its tag has moved
    return Deployment(good.recipe, with_key(running, key), good.variables, key, failed.passed_on)


def _keep_log(failure: QwenstackError, failed: Stack, host: DockerHost) -> None:
    """Save the failed engine's log, which Docker deletes along with its container, and say where it is."""
    with suppress(QwenstackError):  # a full disk must not keep the stack down
        save_failed_log(host.daemon.key, failed.name, whole_log(host.daemon, failed))
        logs = f"qwenstack logs {failed.name}"
        findings = [replace(found, fix=found.fix.replace(logs, f"{logs} --failed")) for found in failure.findings]
        if findings == failure.findings:
            findings.append(Finding("info", f"The log of the failed start: {logs} --failed", code="failed-log"))
        failure.findings = findings
