"""Throwaway containers, which run one command or hand out one file."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import docker.types
from docker.errors import APIError, ImageNotFound
from docker.models.containers import Container

from qwenstack.errors import QwenstackError
from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.helpers import oneshot_labels, remove_abandoned, watched_name
from qwenstack.runtime.machine import TIMED_OUT

COULD_NOT_START = 125
_COPY_SECONDS = 600


@dataclass(frozen=True)
class GpuGrant:
    """What gives a container its GPUs, in the terms of Docker's API."""

    requests: Sequence[dict[str, Any]] = ()
    devices: Sequence[str] = ()
    groups: Sequence[str] = ()

    @classmethod
    def by_cdi(cls, names: Sequence[str]) -> "GpuGrant":
        return cls([{"Driver": "cdi", "DeviceIDs": [*names]}])


NO_GPU = GpuGrant()
EVERY_NVIDIA_GPU = GpuGrant([{"Driver": "nvidia", "Count": -1, "Capabilities": [["gpu"]]}])


def run_once(
    daemon: Daemon,
    image: str,
    argv: Sequence[str],
    *,
    entrypoint: str | None = None,
    gpus: GpuGrant = NO_GPU,
    mounts: Sequence[Mount] = (),
    env: dict[str, str] | None = None,
    network: bool = False,
    timeout: float = 60,
) -> tuple[int, str]:
    """The exit code and the output. A container that Docker cannot start gives COULD_NOT_START and Docker's words."""
    remove_abandoned(daemon)
    with watched_name(daemon) as name:
        try:
            container = daemon.sdk.containers.create(
                image,
                list(argv),
                entrypoint=None if entrypoint is None else [entrypoint],
                environment=env,
                name=name,
                labels=oneshot_labels(timeout),
                mounts=[docker.types.Mount(m.target, m.source, "bind", read_only=m.read_only) for m in mounts],
                device_requests=[docker.types.DeviceRequest(**request) for request in gpus.requests],
                devices=[*gpus.devices],
                group_add=[*gpus.groups],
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
        return _finish(daemon, container, timeout)


def _finish(daemon: Daemon, container: Container, timeout: float) -> tuple[int, str]:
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


def copy_from_image(daemon: Daemon, image: str, path: str, archive: IO[bytes]) -> None:
    """Writes one of the image's files as an uncompressed tar archive. The container is never started."""
    with watched_name(daemon) as name:
        container = daemon.sdk.containers.create(
            image, entrypoint=["true"], name=name, labels=oneshot_labels(_COPY_SECONDS), network_mode="none"
        )
        try:
            archive.writelines(container.get_archive(path)[0])
        finally:
            with suppress(APIError):
                container.remove(force=True, v=True)
