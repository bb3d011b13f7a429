"""Builds and pushes images."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from qwenstack.errors import QwenstackError


def require_buildx() -> None:
    if subprocess.run(["docker", "buildx", "version"], capture_output=True, check=False).returncode != 0:
        raise QwenstackError(
            "Docker's Buildx plugin is not installed.",
            "Install it: sudo apt-get install docker-buildx-plugin (docker-buildx beside Ubuntu's own docker.io).",
            code="buildx-missing",
        )


def bake(definition: str, on_line: Callable[[str], None]) -> bool:
    """Build a Bake definition into the daemon's own store. True if that worked."""
    with tempfile.TemporaryFile("w+") as file:
        file.write(definition)
        file.seek(0)
        with subprocess.Popen(
            ["docker", "buildx", "bake", "--file=-", "--progress=plain", "--load"],
            # Bake asks before it reads outside the working folder, and only some versions have a flag to agree.
            env=os.environ | {"BUILDX_BAKE_ENTITLEMENTS_FS": "0"},
            cwd=Path("/"),
            stdin=file,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    on_line(line)
            except BaseException:
                process.terminate()
                raise
    return process.returncode == 0


def push(name: str) -> None:
    """Through the command line, which knows every kind of stored login."""
    done = subprocess.run(["docker", "push", name], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise QwenstackError(
            f"{name} is built and verified, but could not be pushed.",
            f"Check the registry and `docker login`, then run: docker push {name}",
            evidence=done.stderr.strip(),
        )
