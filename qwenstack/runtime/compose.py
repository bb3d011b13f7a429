"""Runs `docker compose` on a stack's file."""

from collections.abc import Sequence
from pathlib import Path

from python_on_whales import DockerClient
from python_on_whales.exceptions import DockerException

from qwenstack.errors import QwenstackError


class ComposeError(QwenstackError):
    """Compose failed; the evidence holds what it said."""


def require_compose() -> None:
    if not DockerClient().compose.is_installed():
        raise QwenstackError(
            "Docker's Compose plugin is missing: `docker compose version` fails.",
            "sudo apt-get install docker-compose-plugin (Ubuntu's own package is docker-compose-v2). "
            "The old `docker-compose` 1.x does not count.",
            code="compose-missing",
        )


def compose_up(file: Path, project: str, services: Sequence[str]) -> None:
    """Create or update these services, and remove those that the file no longer has."""
    client = DockerClient(
        compose_files=[file], compose_env_files=[file.with_name(".env")], compose_project_name=project
    )
    try:
        client.compose.up(list(services), detach=True, remove_orphans=True, dependencies=False, quiet=True)
    except DockerException as error:
        said = (error.stderr or error.stdout or "").strip()
        raise ComposeError("Docker could not start the stack.", evidence=said, code="compose-failed") from None
