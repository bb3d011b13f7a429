"""What `connect --write` did to a client's file, so that `--remove` can undo it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qwenstack.state.files import read_json, unreadable, write_atomically
from qwenstack.state.paths import state_dir

FORMAT = 1


@dataclass(frozen=True)
class ClientFile:
    original: str | None
    """Its text without any stack's settings. None if qwenstack made the file."""
    written: str
    patches: dict[str, dict[str, Any]]
    """The settings of each stack, the latest last."""


def _record_of(path: Path) -> Path:
    return state_dir() / "clients" / f"{hashlib.sha256(bytes(path.resolve())).hexdigest()[:32]}.json"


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
    content = {"version": FORMAT, "path": str(path)} | asdict(record)
    # Private: the client's file may hold the keys of other services.
    write_atomically(_record_of(path), json.dumps(content, indent=2) + "\n", mode=0o600)
