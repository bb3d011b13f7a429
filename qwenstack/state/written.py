"""Remembers what qwenstack wrote where, which tells its own files from somebody else's and from edited ones."""

import hashlib
from contextlib import suppress
from pathlib import Path

from qwenstack.errors import QwenstackError
from qwenstack.state.files import read_json, write_json
from qwenstack.state.paths import state_dir

RECORD_VERSION = 1


def remember(path: Path, text: str) -> None:
    content = text.encode()
    with suppress(QwenstackError):  # without a record the file is only backed up once too often
        write_json(_record(path), RECORD_VERSION, {"size": len(content), "sha256": _digest(content)})


def is_as_written(path: Path) -> bool:
    """Whether the file still holds what qwenstack put there."""
    try:
        record = read_json(_record(path), RECORD_VERSION) or {}
        return bool(path.stat().st_size == record["size"] and _digest(path.read_bytes()) == record["sha256"])
    except (QwenstackError, OSError, KeyError):
        return False


def forget_written(path: Path) -> None:
    with suppress(OSError):
        _record(path).unlink()


def _record(path: Path) -> Path:
    return state_dir() / "written" / f"{_digest(bytes(path.resolve()))[:32]}.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
