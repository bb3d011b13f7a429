"""Notes of what qwenstack put into places that other programs share, and of the locks that it wrote elsewhere."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from qwenstack.errors import QwenstackError
from qwenstack.state.files import read_json, write_json
from qwenstack.state.paths import state_dir

_VERSION = 1

NoteKind = Literal["files", "images", "locks"]


def note(kind: NoteKind, *identity: str) -> None:
    """Note a thing, or that it was used again. Without a note it only counts as somebody else's."""
    with suppress(QwenstackError):
        write_json(_path(kind, identity), _VERSION, {"identity": identity})


def noted_at(kind: NoteKind, *identity: str) -> float | None:
    with suppress(OSError):
        return _path(kind, identity).stat().st_mtime
    return None


def forget_note(kind: NoteKind, *identity: str) -> None:
    _path(kind, identity).unlink(missing_ok=True)


def notes(kind: NoteKind) -> Iterator[list[Any]]:
    for path in sorted((state_dir() / "brought" / kind).glob("*.json")):
        if content := read_json(path, _VERSION):
            yield content["identity"]


def _path(kind: NoteKind, identity: tuple[str, ...]) -> Path:
    digest = hashlib.sha256("\0".join(identity).encode(errors="surrogateescape")).hexdigest()
    return state_dir() / "brought" / kind / f"{digest[:32]}.json"
