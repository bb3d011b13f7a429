"""Builds and pushes images."""

import json
import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from qwenstack.errors import QwenstackError
from qwenstack.runtime.snap import docker_is_snap, readable_by_docker


def require_buildx() -> None:
    if subprocess.run(["docker", "buildx", "version"], capture_output=True, check=False).returncode != 0:
        raise QwenstackError(
            "Docker's Buildx plugin is not installed.",
            "Install it: sudo apt-get install docker-buildx-plugin (docker-buildx beside Ubuntu's own docker.io).",
            code="buildx-missing",
        )


def bake(definition: str, on_line: Callable[[str], None]) -> bool:
    """Build a Bake definition into the daemon's own store. True if that worked."""
    with ExitStack() as copies:
        if docker_is_snap():
            definition = _with_readable_paths(definition, copies)
        with subprocess.Popen(
            ["docker", "buildx", "bake", "--file=-", "--progress=plain", "--load"],
            # Bake asks before it reads outside the working folder, and only some versions have a flag to agree.
            env=os.environ | {"BUILDX_BAKE_ENTITLEMENTS_FS": "0"},
            cwd=Path("/"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                if process.stdin:
                    # If Bake has ended already, its output says why.
                    with suppress(BrokenPipeError), process.stdin:
                        process.stdin.write(definition)
                for line in process.stdout or ():
                    on_line(line)
            except BaseException:
                process.terminate()
                raise
    return process.returncode == 0


def _with_readable_paths(definition: str, copies: ExitStack) -> str:
    data = json.loads(definition)
    for target in data["target"].values():
        if (context := Path(target["context"])).is_absolute():
            target["context"] = str(copies.enter_context(readable_by_docker(context)))
        # With its folder, which holds its ignore file.
        if (dockerfile := Path(target["dockerfile"])).is_absolute():
            target["dockerfile"] = str(copies.enter_context(readable_by_docker(dockerfile.parent)) / dockerfile.name)
    return json.dumps(data)


def push(name: str) -> None:
    """Through the command line, which knows every kind of stored login."""
    done = subprocess.run(["docker", "push", name], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise QwenstackError(
            f"{name} is built and verified, but could not be pushed.",
            f"Check the registry and `docker login`, then run: docker push {name}",
            evidence=done.stderr.strip(),
        )
