"""Stored files: written whole or not at all, and always with a format version."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from qwenstack.errors import HostError, QwenstackError


def write_atomically(path: Path, text: str, mode: int | None = None, encoding: str = "utf-8") -> None:
    """Replace the file in one step. It keeps its owner, its permissions unless `mode` is given, and a symbolic link."""
    if path.exists() and not path.is_file() and not path.is_dir():
        path.write_text(text, encoding="utf-8")  # /dev/stdout or a pipe must not be replaced
        return
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".qwenstack-{secrets.token_hex(4)}.tmp")
    try:
        for folder in reversed([parent for parent in path.parents if not parent.exists()]):
            folder.mkdir(exist_ok=True)
            _hand_over(folder, folder)
        if mode is None and path.exists():
            mode = path.stat().st_mode & 0o777
        with draft.open("x", encoding=encoding, newline="") as file:
            _hand_over(draft, path)
            if mode is not None:
                draft.chmod(mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _hand_over(made: Path, path: Path) -> None:
    """A replaced file keeps its owner, and what sudo adds to its caller's folder belongs to the caller."""
    replaces = made != path and path.exists()
    model = (path if replaces else path.parent).stat()
    if replaces or str(model.st_uid) == os.environ.get("SUDO_UID"):
        with suppress(OSError):  # only root can give a file away
            os.chown(made, model.st_uid, model.st_gid, follow_symlinks=False)


def cannot_write(path: Path, error: OSError) -> HostError:
    return HostError(
        f"Cannot write {path}: {error.strerror}.",
        "Free some disk space there, or check the folder's owner and permissions.",
        code="cannot-write",
    )


def write_json(path: Path, version: int, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": version} | content, indent=2) + "\n")


def read_json(path: Path, newest_version: int) -> dict[str, Any] | None:
    """What `write_json` stored, or None if there is no such file."""
    try:
        content = json.loads(path.read_bytes())
        is_newer = content["version"] > newest_version
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise unreadable(path, error) from None
    if is_newer:
        raise QwenstackError(f"{path} has format {content['version']}, from a newer qwenstack.", "Upgrade qwenstack.")
    return dict(content)


def unreadable(path: Path, error: Exception) -> QwenstackError:
    cause = f"{path} cannot be read as a qwenstack file."
    return QwenstackError(cause, "Restore it or move it away.", evidence=f"{type(error).__name__}: {error}")
