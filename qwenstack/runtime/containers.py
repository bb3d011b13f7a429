"""Starts, stops and removes a stack's own containers, and nobody else's."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from docker.errors import APIError, NotFound

from qwenstack.compose import names
from qwenstack.errors import HostError
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import containers_of

_STOP_SECONDS = 10


def running_containers(daemon: Daemon, name: str) -> list[str]:
    return [found["Id"] for found in containers_of(daemon, name) if found["State"] in {"running", "restarting"}]


def start_containers(daemon: Daemon, name: str, ids: Collection[str] | None = None) -> None:
    """Start the stack's containers, or those of `ids` that still exist, the engine first."""
    wanted = [found for found in containers_of(daemon, name) if ids is None or found["Id"] in ids]
    for found in sorted(wanted, key=lambda found: found["Labels"].get(names.ROLE_LABEL) != names.ENGINE_SERVICE):
        daemon.sdk.api.start(found["Id"])


def unpause_stack(daemon: Daemon, name: str) -> None:
    for container in containers_of(daemon, name):
        if container["State"] == "paused":
            daemon.sdk.api.unpause(container["Id"])


def refuse_strangers(daemon: Daemon, name: str) -> None:
    """Compose would adopt, replace or remove anything that carries the project's name, so look first."""
    project = names.project_name(name)
    for container in daemon.sdk.api.containers(all=True):
        labels = container["Labels"] or {}
        is_in_the_way = labels.get(names.PROJECT_LABEL) == project or f"/{project}-engine-1" in (
            container["Names"] or []
        )
        if is_in_the_way and labels.get(names.STACK_LABEL) != name:
            raise HostError(
                f"The container {container['Names'][0].lstrip('/')} holds this stack's name, and is not qwenstack's.",
                "Choose another name with --name, or rename or remove that container yourself.",
                code="name-conflict",
            )


def stop_stack(daemon: Daemon, name: str) -> None:
    for container in containers_of(daemon, name):
        with suppress(NotFound):
            daemon.sdk.api.stop(container["Id"], timeout=_STOP_SECONDS)


def remove_stack(daemon: Daemon, name: str, *, volumes: bool = False, key: bool = False) -> list[str]:
    """Remove what carries the stack's label, volumes and a key's volume only if asked. Returns what stays, and why."""
    stop_stack(daemon, name)
    networks = _own_networks(daemon, name)
    for container in containers_of(daemon, name):
        try:
            daemon.sdk.api.remove_container(container["Id"], v=True, force=True)
        except APIError as error:
            if error.status_code not in {404, 409}:  # gone, or going
                raise
    ours = {"label": f"{names.STACK_LABEL}={name}"}
    kept = []
    for network in networks:
        try:
            daemon.sdk.api.remove_network(network["Id"])
        except APIError:
            kept.append(f"The network {network['Name']} stays, because another container is attached to it.")
    for volume in daemon.sdk.api.volumes(filters=ours)["Volumes"] or []:
        if volumes or (key and volume["Labels"].get(names.ROLE_LABEL) == names.KEY_SERVICE):
            daemon.sdk.api.remove_volume(volume["Name"])
        else:
            kept.append(f"The volume {volume['Name']} stays; `qwenstack down {name} --volumes` removes it.")
    return kept


def _own_networks(daemon: Daemon, name: str) -> list[dict[str, Any]]:
    """The networks of the stack's own project, unless that name is a stranger's. A parent project's are never ours."""
    in_project = {"label": f"{names.PROJECT_LABEL}={names.project_name(name)}"}
    members = daemon.sdk.api.containers(all=True, filters=in_project)
    if members and all(found["Labels"].get(names.STACK_LABEL) != name for found in members):
        return []
    return list(daemon.sdk.api.networks(filters=in_project))
