"""`connect --write` and `--remove`: puts a stack's settings into a client's files, and takes them out again."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from qwenstack.clients.connect import Connection
from qwenstack.clients.definition import Definition, SettingsFile
from qwenstack.clients.patch import reversals
from qwenstack.clients.settings_file import edited_text, merged_text, patch_for, settings_in, usual_path
from qwenstack.errors import InputError
from qwenstack.state.client_files import ClientFile, load_client_file, save_client_file
from qwenstack.state.files import write_atomically
from qwenstack.state.output_file import OutputFile, back_up
from qwenstack.textfile import read_text
from qwenstack.userpath import user_path


@dataclass(frozen=True)
class Written:
    path: Path
    changed: bool
    backup: Path | None


@dataclass(frozen=True)
class _Update:
    path: Path
    old: str | None
    new: str | None
    """None where there is no file."""
    record: ClientFile


def write(made: Connection, path: Path | None = None) -> list[Written]:
    """Merges into the client's files. `path` replaces the first, and the others go beside it."""
    updates = []
    for file, where in _files(made.client, path):
        old, record, patch = _text(where), load_client_file(where), patch_for(file, made.values)
        new = merged_text(file, patch, old or "", str(where))
        original, others = _without(file, record, old, where, made.target.name) if record else (old, {})
        updates.append(_Update(where, old, new, ClientFile(original, new, others | {made.target.name: patch})))
    return _carried_out(updates)


def remove(client: Definition, stack: str | None = None, path: Path | None = None) -> list[Written]:
    """Takes out what was written for this stack, or for any. What the user has changed since stays."""
    updates, stacks = [], set[str]()
    for file, where in _files(client, path):
        record = load_client_file(where)
        stacks.update(record.patches if record else ())
        if record and (stack is None or stack in record.patches):
            old = _text(where)
            original, others = _without(file, record, old, where, stack)
            new, kept = original, others if stack and old is not None else {}
            for patch in kept.values():
                new = merged_text(file, patch, new or "", str(where))
            updates.append(_Update(where, old, new, ClientFile(original, new or "", kept)))
    if not updates:
        where = _files(client, path)[0][1]
        raise InputError(
            f"qwenstack has no record of writing {f'the settings of {stack} into ' if stack else ''}{where}.",
            f"It wrote those of: {', '.join(sorted(stacks))}." if stacks else "Name another file with --file.",
            code="nothing-written",
        )
    return _carried_out(updates)


def _files(client: Definition, path: Path | None) -> list[tuple[SettingsFile, Path]]:
    if not client.files:
        raise InputError(f"There is no settings file for {client.title}.", "Leave --write and --remove out.")
    paths = [usual_path(file) for file in client.files]
    if path:
        paths = [user_path(path), *(user_path(path).parent / other.name for other in paths[1:])]
    return list(zip(client.files, paths, strict=True))


def _text(path: Path) -> str | None:
    if not os.access(path, os.F_OK):
        return None
    if not path.is_file():
        raise InputError(f"{path} is not a file.", "Name the client's settings file.")
    return read_text(path)


def _without(
    file: SettingsFile, record: ClientFile, text: str | None, path: Path, stack: str | None
) -> tuple[str | None, dict[str, dict[str, object]]]:
    """The text without the settings of any stack, and the settings of all stacks but this one."""
    others = {name: patch for name, patch in record.patches.items() if name != stack}
    if text is None or text == record.written:
        return (None, {}) if text is None else (record.original, others)
    original, written = (settings_in(file, each or "", str(path)) for each in (record.original, record.written))
    return edited_text(file, text, str(path), lambda now: reversals(original, written, now)), others


def _carried_out(updates: list[_Update]) -> list[Written]:
    """All are planned and checked before any is written, so that a refusal leaves everything as it was."""
    for update in updates:
        if update.new != update.old:
            OutputFile(update.path)
    return [_replace(update) for update in updates]


def _replace(update: _Update) -> Written:
    path, backup = update.path, None
    if update.new is None:
        # It holds nothing but what qwenstack put there.
        path.resolve().unlink(missing_ok=True)
    elif update.new != update.old:
        is_from_windows = bool(update.old) and b"\r\n" in path.read_bytes()
        backup = None if update.old is None else back_up(path)
        write_atomically(path, update.new.replace("\n", "\r\n") if is_from_windows else update.new)
        if backup:
            backup.chmod(stat.S_IRUSR | stat.S_IWUSR)  # whatever the original is: it may hold other keys
    save_client_file(path, update.record)
    return Written(path, update.new != update.old, backup)
