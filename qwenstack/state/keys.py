"""Each stack's API key. It lies outside the stack's folder, so it outlives `down` and is not shared along with it."""

import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from qwenstack.state.files import read_json, unreadable, write_atomically
from qwenstack.state.paths import state_dir

_VERSION = 1
# `redact` hides anything of this shape, also where the key is not known.
_MADE_HERE = "sk-qwenstack-"


@dataclass(frozen=True)
class KeyRecord:
    """That a stack has a key."""

    key: str | None = field(repr=False)
    """None for a key of the user's own, which is never written down."""
    retires: str | None = None
    """The stopped container that still holds the key from before a rotation."""


def new_key() -> str:
    return _MADE_HERE + secrets.token_hex(24)


def is_kept(key: str) -> bool:
    return key.startswith(_MADE_HERE)


def key_path(daemon_key: str, name: str) -> Path:
    return state_dir() / "keys" / daemon_key / f"{quote(name, safe='')}.json"


def load_key(daemon_key: str, name: str) -> KeyRecord | None:
    path = key_path(daemon_key, name)
    if (content := read_json(path, _VERSION)) is None:
        return None
    if not isinstance(content.get("key", False), str | None):
        raise unreadable(path, TypeError("it holds no key"))
    return KeyRecord(content["key"], content.get("retires"))


def save_key(daemon_key: str, name: str, key: str | None, retires: str | None = None) -> None:
    content = {"version": _VERSION, "key": key if key and is_kept(key) else None, "retires": retires}
    write_atomically(key_path(daemon_key, name), json.dumps(content) + "\n", mode=0o600)


def forget_key(daemon_key: str, name: str) -> None:
    key_path(daemon_key, name).unlink(missing_ok=True)
