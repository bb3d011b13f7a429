"""A client's settings file: where it is, and its text with our settings merged in."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from qwenstack.clients.definition import SettingsFile, Values
from qwenstack.clients.formats import format_of
from qwenstack.clients.patch import Clash, applied, changes, overlaid
from qwenstack.errors import InputError
from qwenstack.state.files import cannot_write, write_atomically
from qwenstack.textfile import read_text

_BY_HAND = "Nothing was changed. Repair the file, or leave --write out and copy the settings in by hand."


@dataclass(frozen=True)
class Update:
    path: Path
    text: str | None
    """None when the file already holds the settings."""


def usual_path(file: SettingsFile) -> Path:
    folders = (
        os.path.expandvars(folder) for folder in file.folders if os.environ.get(_variable(folder), folder[0] == "~")
    )
    folder = Path(next(folders)).expanduser()
    return next((folder / name for name in reversed(file.names) if (folder / name).exists()), folder / file.names[0])


def _variable(folder: str) -> str:
    return folder.partition("/")[0].removeprefix("$")


def merged_text(file: SettingsFile, values: Values, text: str = "", source: str = "") -> str:
    kind = format_of(file.names[0])
    try:
        old = kind.load(text)
    except (ValueError, YAMLError, RecursionError, InputError) as error:
        # The parser's own message may quote the file, which can hold other keys.
        line = re.search(r"(?:line |file:)(\d+)", str(error))
        where = f"{source}:{line[1]}" if line else source
        raise InputError(
            f"{where}: this cannot be read as {kind.title}.", _BY_HAND, code="unreadable-settings"
        ) from None
    if not isinstance(old, dict):
        raise InputError(f"{source} holds no mapping of settings.", _BY_HAND, code="unreadable-settings")
    defaults = {key: value for key, value in file.defaults.items() if key not in old}
    patch: dict[str, Any] = values.fill(defaults | overlaid(file.content, file.with_key if values.has_key else {}))
    try:
        found = list(changes(old, patch))
        new = kind.edit(text, found) if found else text
        if repr(_ordered(kind.load(new))) == repr(_ordered(applied(_ordered(old), found))):
            return new
        cause = "the settings cannot be merged in without changing others"
    except Clash as clash:
        cause = f"{clash} has another shape than the client's documentation gives it"
    except (ValueError, LookupError, YAMLError, RecursionError):
        cause = "the settings cannot be merged into its layout"
    raise InputError(f"{source}: {cause}.", _BY_HAND, code="unmergeable-settings")


def _ordered(data: Any) -> Any:
    """A fresh copy in a fixed order, so that YAML aliases no longer share anything."""
    if isinstance(data, dict):
        return {key: _ordered(data[key]) for key in sorted(data, key=repr)}
    return [_ordered(item) for item in data] if isinstance(data, list) else data


def plan_update(file: SettingsFile, values: Values, path: Path) -> Update:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file.", "Name the client's settings file.")
    old = read_text(path) if path.exists() else ""
    new = merged_text(file, values, old, str(path))
    if new == old:
        return Update(path, None)
    return Update(path, new.replace("\n", "\r\n") if old and b"\r\n" in path.read_bytes() else new)


def write_update(update: Update) -> Path | None:
    """Returns the backup, if there was a file to back up."""
    if update.text is None:
        return None
    backup = _back_up(update.path) if update.path.exists() else None
    write_atomically(update.path, update.text)
    return backup


def _back_up(path: Path) -> Path:
    names = (f"{path.name}.bak{f'.{number}' if number else ''}" for number in itertools.count())
    backup = next(candidate for name in names if not os.path.lexists(candidate := path.with_name(name)))
    try:
        # Private whatever the original is: it may hold other keys.
        descriptor = os.open(backup, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise cannot_write(backup, error) from None
    try:
        with os.fdopen(descriptor, "wb") as copy:
            copy.write(path.read_bytes())
            copy.flush()
            os.fsync(descriptor)
    except OSError as error:
        backup.unlink()
        raise cannot_write(backup, error) from None
    return backup
