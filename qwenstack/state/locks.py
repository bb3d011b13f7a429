"""Keeps two commands from changing one thing at once. The kernel frees the lock of a killed process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from qwenstack.errors import HostError
from qwenstack.state.files import cannot_write
from qwenstack.state.paths import state_dir

_held: ContextVar[frozenset[str]] = ContextVar("held_locks", default=frozenset())


@contextmanager
def exclusive(key: str, what: str) -> Iterator[None]:
    """Hold `key` or fail at once. Re-entrant, so a workflow that holds a stack can call `up` on it."""
    if key in _held.get():
        yield
        return
    path = state_dir() / "locks" / f"{key}.lock"
    with _locked(path, what):
        token = _held.set(_held.get() | {key})
        try:
            yield
        finally:
            _held.reset(token)
            path.unlink(missing_ok=True)


def _locked(path: Path, what: str) -> IO[str]:
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("a")
        except OSError as error:
            raise cannot_write(path, error) from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise HostError(
                f"Another qwenstack command is working on {what}.",
                "Wait for it to end, or stop it with Ctrl-C, then try again.",
                code="busy",
            ) from None
        # The last holder may have removed the file between our opening and our locking it.
        if os.fstat(file.fileno()).st_nlink:
            return file
        file.close()
