"""The Docker engine of the tests, reached without the product's help."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import docker
from docker.errors import DockerException, NotFound

from tests.rig.need import Unavailable
from tests.rig.tools import call

_PROJECT_LABEL = "com.docker.compose.project"


def connect() -> docker.DockerClient:
    host = call("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}", timeout=30).strip()
    try:
        client = docker.from_env(environment={**os.environ, "DOCKER_HOST": host}, timeout=120)
    except DockerException as error:
        raise Unavailable(f"no Docker engine answers at {host}: {error}") from None
    call("docker", "compose", "version", timeout=30)
    return client


@contextmanager
def unique_stack(engine: docker.DockerClient) -> Iterator[str]:
    """A stack name of its own. Afterwards, every stack whose name starts with it is removed."""
    name = f"t{uuid.uuid4().hex[:10]}"
    try:
        yield name
    finally:
        api = engine.api
        for listed, remove in (
            (lambda: api.containers(all=True), lambda item: api.remove_container(item["Id"], force=True, v=True)),
            (api.networks, lambda item: api.remove_network(item["Id"])),
            (lambda: api.volumes()["Volumes"] or [], lambda item: api.remove_volume(item["Name"])),
        ):
            for item in listed():
                if (item.get("Labels") or {}).get(_PROJECT_LABEL, "").startswith(f"qwenstack-{name}"):
                    with suppress(NotFound):
                        remove(item)
