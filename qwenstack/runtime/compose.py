"""Runs `docker compose` on a stack's file."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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


def compose_up(
    file: Path, project: str, services: Sequence[str], settled: Collection[str], overrides: Sequence[Path] = ()
) -> None:
    """Create or update these services, and remove those that the files no longer have.

    `settled` names the variables that the file and its `.env` decide, whatever this shell says.
    """
    with _client(file, project, settled, overrides) as client:
        # The stream, unlike quiet mode, keeps what Compose said for the error.
        # Compose must not build: its image would be neither fitted to this host nor verified.
        lines = client.compose.up(
            [*services], detach=True, remove_orphans=True, dependencies=False, no_build=True, stream_logs=True
        )
        list(lines)


def compose_services(
    file: Path, project: str, settled: Collection[str], overrides: Sequence[Path]
) -> dict[str, dict[str, Any]]:
    """Those of the merged files. This changes nothing, so it is also where a broken override shows."""
    try:
        with _client(file, project, settled, overrides) as client:
            return dict(client.compose.config(return_json=True)["services"])
    except QwenstackError as error:
        cause = f"Compose cannot merge {' and '.join(map(str, overrides))} with the stack's file."
        fix = f"Correct it. The file that it is laid over is {file}"
        raise QwenstackError(cause, fix, evidence=error.findings[0].evidence, code="bad-override") from None


@contextmanager
def _client(file: Path, project: str, settled: Collection[str], overrides: Sequence[Path]) -> Iterator[DockerClient]:
    try:
        with readable_by_docker(file.parent) as folder, _unset(settled):
            files = [folder / each.name if each.parent == file.parent else each for each in (file, *overrides)]
            yield DockerClient(
                compose_files=[*files],
                compose_env_files=[folder / ".env"],
                compose_project_name=project,
                compose_project_directory=files[-1].parent,
            )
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
