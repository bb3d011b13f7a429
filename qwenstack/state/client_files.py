"""What `connect --write` did to a client's file, so that `--remove` can undo it."""

import fcntl
import hashlib
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qwenstack.state.files import cannot_write, read_json, unreadable, write_atomically
from qwenstack.state.paths import state_dir

FORMAT = 1


@dataclass(frozen=True)
class ClientFile:
    original: str | None
    """Its text without any stack's settings. None if qwenstack made the file."""
    written: str
    patches: dict[str, dict[str, Any]]
    """The settings of each stack, the latest last."""


def _folder() -> Path:
    return state_dir() / "clients"


def _fingerprint(path: Path) -> str:
    return hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]


def _record_of(path: Path) -> Path:
    return _folder() / f"{_fingerprint(path)}.json"


@contextmanager
def changing_client_files() -> Iterator[None]:
    """Wait until no other command changes a client's files, which takes a moment at most."""
    path = state_dir() / "clients.lock"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise cannot_write(path, error) from None
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def written_client_files() -> dict[Path, ClientFile]:
    """Every file that holds a stack's settings."""
    paths = (Path(content["path"]) for file in sorted(_folder().glob("*.json")) if (content := read_json(file, FORMAT)))
    return {path: record for path in paths if (record := load_client_file(path))}


def key_folder(daemon_key: str, stack: str) -> Path:
    """Where the clients of a stack read its key, each from a file of the client's name."""
    return _folder() / "keys" / daemon_key / quote(stack, safe="")


def key_folders() -> list[Path]:
    return list(_folder().glob("keys/*/*"))


def unused_backup(path: Path) -> Path:
    """A place for the file's old text. Beside the file, git would not ignore it, and it may hold other keys."""
    folder = _folder() / "backups" / _fingerprint(path)[:8]
    return next(place for number in itertools.count(1) if not (place := folder / f"{path.name}.{number}").exists())


def load_client_file(path: Path) -> ClientFile | None:
    if (content := read_json(_record_of(path), FORMAT)) is None:
        return None
    try:
        return ClientFile(content["original"], content["written"], dict(content["patches"]))
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(_record_of(path), error) from None


def save_client_file(path: Path, record: ClientFile) -> None:
    if not record.patches:
        _record_of(path).unlink(missing_ok=True)
        return
    content = {"version": FORMAT, "path": str(path.absolute())} | asdict(record)
    # Private: the client's file may hold the keys of other services.
    write_atomically(_record_of(path), json.dumps(content, indent=2) + "\n", mode=0o600)
