"""Runs `docker compose` on a stack's file."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from python_on_whales import DockerClient
from python_on_whales.exceptions import DockerException

from qwenstack.errors import QwenstackError
from qwenstack.runtime.snap import readable_by_docker


def require_compose() -> None:
    try:
        DockerClient().compose.version()
    except DockerException:
        raise QwenstackError(
            "Docker's Compose plugin is missing: `docker compose version` fails.",
            "sudo apt-get install docker-compose-plugin (Ubuntu's own package is docker-compose-v2). "
            "The old `docker-compose` 1.x does not count.",
            code="compose-missing",
        ) from None


def compose_up(file: Path, project: str, services: Sequence[str], settled: Collection[str]) -> None:
    """Create or update these services, and remove those that the file no longer has.

    `settled` names the variables that the file and its `.env` decide, whatever this shell says.
    """
    try:
        with readable_by_docker(file.parent) as folder, _unset(settled):
            client = DockerClient(
                compose_files=[folder / file.name], compose_env_files=[folder / ".env"], compose_project_name=project
            )
            # The stream, unlike quiet mode, keeps what Compose said for the error.
            # Compose must not build: its image would be neither fitted to this host nor verified.
            lines = client.compose.up(
                [*services], detach=True, remove_orphans=True, dependencies=False, no_build=True, stream_logs=True
            )
            list(lines)
    except DockerException as error:
        said = (error.stderr or error.stdout or "").strip()
        raise QwenstackError(
            "Docker could not start the stack.", "Run `qwenstack doctor`.", evidence=said, code="compose-failed"
        ) from None


@contextmanager
def _unset(variables: Collection[str]) -> Iterator[None]:
    """python-on-whales takes no environment of its own."""
    saved = {name: os.environ.pop(name) for name in variables if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(saved)
