"""Runs `docker compose` on a stack's files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from python_on_whales import DockerClient
from python_on_whales.exceptions import DockerException
from python_on_whales.utils import run

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import HostError, QwenstackError
from qwenstack.findings import errors_in

HASH_LABEL = "com.docker.compose.config-hash"


class ComposeFailed(QwenstackError):
    def __init__(self, said: str) -> None:
        cause, fix = "Docker could not start the stack.", "Run `qwenstack doctor`."
        super().__init__(cause, fix, evidence=said, code="compose-failed")
        self.findings = errors_in(diagnose_text(said)) or self.findings
        self.said = said


def require_compose() -> None:
    try:
        DockerClient().compose.version()
    except DockerException:
        raise HostError(
            "Docker's Compose plugin is missing: `docker compose version` fails.",
            "sudo apt-get install docker-compose-plugin (Ubuntu's own package is docker-compose-v2). "
            "The old `docker-compose` 1.x does not count.",
            code="compose-missing",
        ) from None


@dataclass(frozen=True)
class ComposeProject:
    name: str
    files: Sequence[Path]
    """In the order of merging. The first has its `.env` beside it, and relative paths start from the last."""
    environment: Mapping[str, str] = field(repr=False)
    """Wins over this shell's. It is how secrets reach Compose without a file or a process list showing them."""

    def services(self) -> dict[str, dict[str, Any]]:
        """The merged settings of each service."""
        return dict(json.loads(self._run("config", "--format=json"))["services"])

    def hashes(self) -> dict[str, str]:
        """What Compose compares with a container's label to decide whether to replace it, by service."""
        return dict(line.split() for line in self._run("config", "--hash=*").splitlines())

    def up(self, services: Sequence[str]) -> None:
        """Create or update these services, and remove those that the files no longer have."""
        # An image that Compose built would be neither fitted to this host nor verified.
        self._run("up", "--detach", "--remove-orphans", "--no-deps", "--no-build", *services)

    def _run(self, *arguments: str) -> str:
        client = DockerClient(
            compose_files=[*self.files],
            compose_env_files=[self.files[0].with_name(".env")],
            compose_project_name=self.name,
            compose_project_directory=self.files[-1].parent,
        )
        try:
            # The client's own methods take no environment.
            return run([*client.docker_compose_cmd, *arguments], env=dict(self.environment), return_stderr=False)
        except DockerException as error:
            require_compose()
            raise ComposeFailed((error.stderr or error.stdout or "").strip()) from None
