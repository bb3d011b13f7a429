"""A stack's own containers: what the engine was started with, and starting again exactly those that ran."""

from collections.abc import Collection
from dataclasses import dataclass

from docker.errors import APIError

from qwenstack.compose.names import ENGINE_SERVICE, ROLE_LABEL
from qwenstack.errors import QwenstackError
from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, containers_of


@dataclass(frozen=True)
class Setup:
    argv: list[str]
    env: dict[str, str]
    mounts: list[Mount]


def setup_of(daemon: Daemon, stack: Stack) -> Setup:
    """For another container that is to see the same model and GPUs."""
    found = daemon.sdk.api.inspect_container(stack.container_id)
    env = dict(entry.partition("=")[::2] for entry in found["Config"]["Env"] or [])
    for request in found["HostConfig"].get("DeviceRequests") or []:
        if request.get("DeviceIDs"):
            env.setdefault("CUDA_VISIBLE_DEVICES", ",".join(request["DeviceIDs"]))
    mounts = [Mount(source=m["Source"], target=m["Destination"], read_only=not m["RW"]) for m in found["Mounts"]]
    return Setup(found["Config"]["Cmd"] or [], env, mounts)


def running_containers(daemon: Daemon, name: str) -> list[str]:
    return [found["Id"] for found in containers_of(daemon, name) if found["State"] in {"running", "restarting"}]


def start_containers(daemon: Daemon, name: str, ids: Collection[str]) -> None:
    """Start those that still exist, the engine first."""
    wanted = [found for found in containers_of(daemon, name) if found["Id"] in ids]
    for found in sorted(wanted, key=lambda found: found["Labels"].get(ROLE_LABEL) != ENGINE_SERVICE):
        try:
            daemon.sdk.api.start(found["Id"])
        except APIError as error:
            fix = f"Remove the cause, then: qwenstack restart {name}"
            raise QwenstackError(f"{name} could not be started again.", fix, evidence=str(error.explanation)) from None
