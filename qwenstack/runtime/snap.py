"""Docker installed as a snap. Its client has a home and a /tmp of its own, and may not read hidden folders."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qwenstack.errors import HostError

DAEMON_UNIT = "snap.docker.dockerd.service"


def docker_is_snap() -> bool:
    """A snap's commands are links to the program `snap`."""
    return Path(shutil.which("docker") or "docker").resolve().name == "snap"


@contextmanager
def readable_by_docker(folder: Path) -> Iterator[Path]:
    """The folder itself, or for the snap a passing copy in the snap's own part of the home folder."""
    if not docker_is_snap():
        yield folder
        return
    common = Path.home() / "snap/docker/common"
    try:
        common.mkdir(parents=True, exist_ok=True)
        passing = tempfile.TemporaryDirectory(prefix="qwenstack-", dir=common)
    except OSError as error:
        raise _cannot_copy(folder, common, error) from None
    with passing:
        try:
            copy = shutil.copytree(folder, Path(passing.name, "files"), symlinks=True)
        except OSError as error:
            raise _cannot_copy(folder, common, error) from None
        yield copy


def _cannot_copy(folder: Path, common: Path, error: OSError) -> HostError:
    return HostError(
        f"Docker is a snap, which may not read every folder, and {folder} cannot be copied to {common} for it.",
        "Check the permissions of both and the free disk space, or install Docker Engine without Snap.",
        evidence=str(error)[:300],
        code="cannot-write",
    )
