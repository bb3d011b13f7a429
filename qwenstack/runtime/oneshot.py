"""Runs one command in a throwaway container."""

import time
from collections.abc import Sequence
from contextlib import suppress

import docker.types
from docker.errors import APIError, ImageNotFound

from qwenstack.compose.names import ROLE_LABEL
from qwenstack.errors import QwenstackError
from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import TIMED_OUT

COULD_NOT_START = 125
_ROLE = "oneshot"
_ABANDONED_AFTER_SECONDS = 600


def run_once(
    daemon: Daemon,
    image: str,
    argv: Sequence[str],
    *,
    entrypoint: str | None = None,
    gpus: bool = False,
    mounts: Sequence[Mount] = (),
    env: dict[str, str] | None = None,
    network: bool = False,
    timeout: float = 60,
) -> tuple[int, str]:
    """The exit code and the output. A container that Docker cannot start gives COULD_NOT_START and Docker's words."""
    _remove_abandoned(daemon)
    try:
        container = daemon.sdk.containers.create(
            image,
            list(argv),
            entrypoint=None if entrypoint is None else [entrypoint],
            environment=env,
            labels={ROLE_LABEL: _ROLE},
            mounts=[docker.types.Mount(m.target, m.source, "bind", read_only=m.read_only) for m in mounts],
            device_requests=[docker.types.DeviceRequest(driver="nvidia", count=-1, capabilities=[["gpu"]])] * gpus,
            network_mode=None if network else "none",
            healthcheck={"test": ["NONE"]},
            log_config=docker.types.LogConfig(type="json-file"),
        )
    except ImageNotFound:
        raise QwenstackError(
            f"The image {image} is not on this Docker host.",
            f"Fetch it with `docker pull {image}`, or build it with `qwenstack build`.",
            code="image-missing",
        ) from None
    except APIError as error:
        return COULD_NOT_START, str(error.explanation)
    try:
        container.start()
        deadline = time.monotonic() + timeout
        while (state := daemon.sdk.api.inspect_container(str(container.id))["State"])["Running"]:
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        return TIMED_OUT if state["Running"] else state["ExitCode"], container.logs().decode(errors="replace")
    except APIError as error:
        return COULD_NOT_START, str(error.explanation)
    finally:
        with suppress(APIError):
            container.remove(force=True, v=True)


def _remove_abandoned(daemon: Daemon) -> None:
    """A killed qwenstack cannot clean up, so the next one does."""
    ended = {"label": f"{ROLE_LABEL}={_ROLE}", "status": ["exited", "created"]}
    for container in daemon.sdk.api.containers(all=True, filters=ended):
        if time.time() - container["Created"] > _ABANDONED_AFTER_SECONDS:
            with suppress(APIError):
                daemon.sdk.api.remove_container(container["Id"], v=True)
