"""`connect --write` and `--remove`: puts a stack's settings into a client's files, and takes them out again."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qwenstack.clients.connect import KEY_ADVICE, Connection
from qwenstack.clients.definition import Definition, SettingsFile, load_definition
from qwenstack.clients.key_files import NO_KEY, forget_unused_keys, key_file_of, write_key_file
from qwenstack.clients.patch import reversals
from qwenstack.clients.settings_file import edited_text, merged_text, patch_for, settings_in, usual_path
from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding
from qwenstack.plain import map_texts
from qwenstack.redaction import API_KEY_VARIABLE
from qwenstack.runtime.daemon import current_key
from qwenstack.state.client_files import (
    ClientFile,
    changing_client_files,
    key_folder,
    load_client_file,
    save_client_file,
    unused_backup,
)
from qwenstack.state.files import write_atomically
from qwenstack.state.output_file import OutputFile
from qwenstack.textfile import read_text
from qwenstack.userpath import user_path

_PRIVATE = 0o600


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
    is_secret: bool = False


@changing_client_files()
def write(made: Connection, path: Path | None = None) -> list[Written]:
    """Merge into the client's files. `path` replaces the first, and the others go beside it."""
    key = made.api_key or (made.target.has_key and os.environ.get(API_KEY_VARIABLE)) or NO_KEY
    key_file = key_file_of(made.client, made.target)
    values = made.values.with_values(key_file=str(key_file), secret=key)
    updates = []
    for file, where in _files(made.client, path):
        key_content = _key_content(file, path)
        old, record, patch = _text(where), load_client_file(where), patch_for(file, values, key_content)
        new = merged_text(file, patch, old or "", str(where))
        original, others = _without(file, record, old, where, made.target.name) if record else (old, {})
        record = ClientFile(original, new, others | {made.target.name: patch})
        updates.append(_Update(where, old, new, record, is_secret=key_content is file.with_key_itself))
    _check(updates)
    if _is_key_kept(made.client, path):
        write_key_file(key_file, made.client, key)
    return [_replace(update) for update in updates]


def findings_after_write(made: Connection, path: Path | None) -> list[Finding]:
    """Without the advice on the key's variable, where the written settings do not need it."""
    return [each for each in made.findings if each.code != KEY_ADVICE or not _is_key_kept(made.client, path)]


def _key_content(file: SettingsFile, path: Path | None) -> dict[str, Any] | None:
    """A file that the user names may lie in a project, where no key belongs."""
    return file.with_key_file or (None if path else file.with_key_itself) or None


def _is_key_kept(client: Definition, path: Path | None) -> bool:
    return any(_key_content(file, path) for file in client.files)


def pass_key_on(name: str, key: str) -> list[str]:
    """Give a stack's key to the clients that --write set up for it, and name those to which it was new."""
    changed = []
    for key_file in sorted(key_folder(current_key(), name).glob("[!.]*")):
        with changing_client_files():
            client, before = load_definition(key_file.name), key_file.read_text("utf-8")
            for file in client.files:
                if file.with_key_itself and before != key:
                    _swap_key(file, name, before, key)
            write_key_file(key_file, client, key)
            if key_file.read_text("utf-8") != before:
                changed.append(client.title)
    return changed


def _swap_key(file: SettingsFile, stack: str, old_key: str, new_key: str) -> None:
    path = usual_path(file)
    if (record := load_client_file(path)) is None or stack not in record.patches or (text := _text(path)) is None:
        return
    old = record.patches[stack]
    new = map_texts(old, lambda each: new_key if each == old_key else each)

    def swapped(text: str) -> str:
        return edited_text(file, text, str(path), lambda now: reversals(new, old, now))

    record = replace(record, written=swapped(record.written), patches=record.patches | {stack: new})
    _replace(_Update(path, text, swapped(text), record, is_secret=True))


@changing_client_files()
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
    _check(updates)
    written = [_replace(update) for update in updates]
    forget_unused_keys()
    return written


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


def _check(updates: list[_Update]) -> None:
    """All are checked before any is written, so that a refusal leaves everything as it was."""
    for update in updates:
        if update.new != update.old:
            OutputFile(update.path)


def _replace(update: _Update) -> Written:
    """The record is saved first, so that a full disk never leaves a change that --remove does not know."""
    path, earlier = update.path, load_client_file(update.path)
    backup = unused_backup(path) if update.new not in (None, update.old) and update.old is not None else None
    if backup:
        _write_like(path, backup, update.old or "", _PRIVATE)
    save_client_file(path, update.record)
    try:
        if update.new is None:
            path.resolve().unlink(missing_ok=True)  # it holds nothing but what qwenstack put there
        elif update.new != update.old:
            _write_like(path, path, update.new, _PRIVATE if update.is_secret else None)
    except QwenstackError:
        with suppress(QwenstackError):
            save_client_file(path, earlier or replace(update.record, patches={}))
        raise
    return Written(path, update.new != update.old, backup)


def _write_like(model: Path, path: Path, text: str, mode: int | None) -> None:
    """Write with the encoding, byte order mark and line ends of `model`."""
    saved = model.read_bytes() if model.exists() else b""
    encoding = json.detect_encoding(saved)
    write_atomically(path, text.replace("\n", "\r\n") if "\r\n" in saved.decode(encoding) else text, mode, encoding)
