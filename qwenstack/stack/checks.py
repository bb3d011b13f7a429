"""What a plan refuses: a deployment that lacks a file, a network or a port, or that the host cannot run."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from qwenstack.compose.addons import addon_ports
from qwenstack.compose.addons.proxy import certificate_mounts
from qwenstack.compose.addons.sidecar import port_variable
from qwenstack.compose.exposure import exposure
from qwenstack.engines import checked, engine_for
from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.hub.local import path_of
from qwenstack.preparing.preflight import preflight
from qwenstack.recipe.keys import nearest
from qwenstack.recipe.nodes import is_worker
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.containers import refuse_strangers
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.ports import port_problem
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.docker_host import DockerHost


def check_needs(wanted: Deployment, leaving: Collection[str], host: DockerHost) -> None:
    """Report the recipe's warnings, and raise if something that it names is missing or taken."""
    recipe = wanted.recipe
    for warning in [*checked(wanted.running), *exposure(wanted.running)]:
        host.report(str(warning))
    _check_files(recipe, host)
    _check_networks(recipe, host.daemon)
    refuse_strangers(host.daemon, recipe.name)
    if taken := list(_port_problems(recipe, host.daemon, leaving)):
        raise HostError.from_findings(taken)


def check_host(recipe: Recipe, leaving: Collection[str], host: DockerHost, *, force: bool) -> None:
    """Raise if the host's GPUs, driver or memory cannot run the recipe. With `force`, only say so."""
    findings = preflight(recipe, host.daemon, leaving)
    if (errors := errors_in(findings)) and not force:
        raise QwenstackError.from_findings([*errors, Finding("info", "Nothing was started. --force tries anyway.")])
    for finding in findings:
        if finding.severity != "info":
            host.report(str(finding))


def _check_files(recipe: Recipe, host: DockerHost) -> None:
    if recipe.compose_override and not os.path.isfile(path_of(recipe.compose_override)):  # noqa: PTH113 - never raises
        raise InputError(
            f"The override file {recipe.compose_override} does not exist.",
            "Correct the path, or: --set compose_override=null",
            code="override-missing",
        )
    # Without a shell on the host, the mounts are left to Docker, which the Compose file forbids to create them.
    if not (machine := machine_of(host.daemon)):
        return
    certificates = certificate_mounts(recipe)
    for mount in [*engine_for(recipe).launch(recipe).mounts, *certificates]:
        path = host.path(mount.source)
        if not mount.create and not machine.has(path):
            where = "" if host.daemon.is_local else f" on {host.daemon.host_name}"
            if mount in certificates:
                raise InputError(f"{path} does not exist{where}.", "Correct https_certificate or https_key.")
            fix = "Correct the path. A model from the Hub is named as owner/name."
            raise InputError(f"{path} does not exist{where}.", fix, code="model-path-wrong")


def _check_networks(recipe: Recipe, daemon: Daemon) -> None:
    existing = [network["Name"] for network in daemon.sdk.api.networks()] if recipe.networks else []
    for network in recipe.networks:
        if network not in existing:
            fix = f"{nearest(network, existing)}Start the project that makes it, or: docker network create {network}"
            raise InputError(f"Docker has no network {network}.", fix, code="network-missing")


def _port_problems(recipe: Recipe, daemon: Daemon, leaving: Collection[str]) -> Iterator[Finding]:
    has_port = recipe.publish and not is_worker(recipe)
    if has_port and (taken := port_problem(daemon, recipe.bind, recipe.port, recipe.name, leaving)):
        yield taken
    for service, port in addon_ports(recipe).items():
        variable = port_variable(service)
        if not (port.isdecimal() and 0 < int(port) < 65536):
            raise InputError(f"{variable} is {port!r}, which is no port.", "Give a number from 1 to 65535.")
        if taken := port_problem(daemon, "127.0.0.1", int(port), recipe.name, leaving):
            yield replace(taken, fix=f"Give {service} another port: export {variable}=PORT")
