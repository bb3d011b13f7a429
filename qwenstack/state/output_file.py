"""The one writer of the files that a user names. It loses nothing that it did not write itself."""

import hashlib
import itertools
import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from qwenstack.errors import InputError, QwenstackError
from qwenstack.progress import Report, silent
from qwenstack.state.files import cannot_write, read_json, write_atomically, write_json
from qwenstack.state.paths import state_dir
from qwenstack.userpath import user_path

_CHECKSUM_VERSION = 1


class OutputFile:
    """Making one checks the path, so a long command makes it before it starts. `-` is standard output.

    `inputs` are the files that the command reads, which are refused under any name.
    """

    def __init__(self, given: str | Path, inputs: Iterable[Path] = ()) -> None:
        self.path = user_path(given)
        self._inputs = list(inputs)
        self._check()

    @property
    def is_stdout(self) -> bool:
        with suppress(OSError):
            return str(self.path) == "-" or os.path.samestat(self.path.stat(), os.fstat(1))
        return False

    @property
    def is_stream(self) -> bool:
        """A pipe, a terminal or an open descriptor, which is written to and never replaced."""
        is_descriptor = str(self.path).startswith(("/dev/fd/", "/proc/self/fd/", "/dev/stderr"))
        return self.is_stdout or is_descriptor or self.path.is_fifo() or self.path.is_char_device()

    def write(self, text: str, report: Report = silent) -> Path | None:
        """Returns the backup, if the file held something that qwenstack had not written."""
        if self.is_stdout:
            print(text, end="", file=sys.stdout, flush=True)
        elif self.is_stream:
            with self.path.open("a", encoding="utf-8") as stream:
                stream.write(text)
        else:
            self._check()
            return replace_file(self.path, text, report, is_ours=is_as_written(self.path))
        return None

    def _check(self) -> None:
        path, other = self.path, "Name another file."
        if str(path) == "-":
            return
        if os.access(path, os.F_OK):
            if path.is_file() and any(os.access(each, os.F_OK) and path.samefile(each) for each in self._inputs):
                cause = f"{path} is an input of this command, and writing there would destroy it."
                raise InputError(cause, other, code="output-is-input")
            if self.is_stream:
                return
            if not path.is_file():
                raise InputError(f"{path} is a {'folder' if path.is_dir() else 'device or socket'}, not a file.", other)
            # Root may write anything, so the mode counts too.
            if not os.access(path, os.W_OK) or not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
                raise InputError(f"{path} is read-only.", "Name another file, or make it writable.", code="read-only")
        folder = next(parent for parent in path.resolve().parents if os.access(parent, os.F_OK))
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            cause = f"Cannot write {path}: {folder} is not a folder that you may write in."
            raise QwenstackError(cause, other, code="cannot-write")


def replace_file(path: Path, text: str, report: Report, *, is_ours: bool) -> Path | None:
    backup = None
    if not _holds(path, text):
        if not is_ours and path.is_file() and path.stat().st_size:
            backup = back_up(path)
        try:
            write_atomically(path, text)
        except QwenstackError:
            if backup:
                backup.unlink()
            raise
    remember(path, text)
    if backup:
        report(f"{path} held something that qwenstack did not write. That is kept as {backup}")
    return backup


def back_up(path: Path) -> Path:
    """Keep the file as NAME.bak, or NAME.bak.1 and so on. The original must then be replaced, not written into."""
    names = (f"{path.name}.bak{f'.{number}' if number else ''}" for number in itertools.count())
    backup = next(candidate for name in names if not os.path.lexists(candidate := path.with_name(name)))
    try:
        try:
            backup.hardlink_to(path.resolve())  # keeps owner and mode, and takes no room even for a model
        except FileExistsError:
            raise
        except OSError:
            shutil.copy2(path, backup)
    except OSError as error:
        raise cannot_write(backup, error) from None
    return backup


def _holds(path: Path, text: str) -> bool:
    content = text.encode()
    with suppress(OSError):
        return path.stat().st_size == len(content) and path.read_bytes() == content
    return False


def remember(path: Path, text: str) -> None:
    content = text.encode()
    with suppress(QwenstackError):  # without a record the file is only backed up once too often
        write_json(_record(path), _CHECKSUM_VERSION, {"size": len(content), "sha256": _digest(content)})


def is_as_written(path: Path) -> bool:
    """Whether the file still holds what qwenstack put there."""
    try:
        record = read_json(_record(path), _CHECKSUM_VERSION) or {}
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
