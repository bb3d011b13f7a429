"""Reads and writes small files in a container, whether it runs or not."""

import io
import tarfile
from pathlib import PurePosixPath

from docker.errors import NotFound

from qwenstack.runtime.daemon import Daemon


def read_files(daemon: Daemon, container_id: str, path: str) -> dict[str, bytes]:
    """The file at `path`, or the files in that folder, by name. Empty if there is no such path."""
    try:
        chunks, _ = daemon.sdk.api.get_archive(container_id, path)
    except NotFound:
        return {}
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        files = {PurePosixPath(member.name).name: archive.extractfile(member) for member in archive if member.isfile()}
        return {name: file.read() for name, file in files.items() if file}


def read_file(daemon: Daemon, container_id: str, path: str) -> bytes | None:
    return read_files(daemon, container_id, path).get(PurePosixPath(path).name)


def write_file(daemon: Daemon, container_id: str, path: str, content: bytes) -> None:
    member, packed = tarfile.TarInfo(PurePosixPath(path).name), io.BytesIO()
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    daemon.sdk.api.put_archive(container_id, str(PurePosixPath(path).parent), packed.getvalue())
