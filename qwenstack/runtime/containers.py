"""A stack's own containers: what the engine was started with, and starting again exactly those that ran."""

from collections.abc import Collection
from dataclasses import dataclass

from qwenstack.compose.names import ENGINE_SERVICE, ROLE_LABEL
from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, containers_of, environment_of


@dataclass(frozen=True)
class Setup:
    argv: list[str]
    env: dict[str, str]
    mounts: list[Mount]


def setup_of(daemon: Daemon, stack: Stack) -> Setup:
    """For another container that is to see the same model and GPUs."""
    found = daemon.sdk.api.inspect_container(stack.container_id)
    env = environment_of(found)
    for request in found["HostConfig"].get("DeviceRequests") or []:
        if request.get("DeviceIDs"):
            env.setdefault("CUDA_VISIBLE_DEVICES", ",".join(request["DeviceIDs"]))
    mounts = [Mount(source=m["Source"], target=m["Destination"], read_only=not m["RW"]) for m in found["Mounts"]]
    return Setup(found["Config"]["Cmd"] or [], env, mounts)


def running_containers(daemon: Daemon, name: str) -> list[str]:
    return [found["Id"] for found in containers_of(daemon, name) if found["State"] in {"running", "restarting"}]


def start_containers(daemon: Daemon, name: str, ids: Collection[str] | None = None) -> None:
    """Start the stack's containers, or those of `ids` that still exist, the engine first."""
    wanted = [found for found in containers_of(daemon, name) if ids is None or found["Id"] in ids]
    for found in sorted(wanted, key=lambda found: found["Labels"].get(ROLE_LABEL) != ENGINE_SERVICE):
        daemon.sdk.api.start(found["Id"])
