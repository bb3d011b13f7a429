"""Keeps two commands from changing one thing at once. The kernel frees the lock of a killed process."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from qwenstack.errors import QwenstackError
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
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise cannot_write(path, error) from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise QwenstackError(
                f"Another qwenstack command is working on {what}.",
                "Wait for it to end, or stop it with Ctrl-C, then try again.",
                code="busy",
            ) from None
        token = _held.set(_held.get() | {key})
        try:
            yield
        finally:
            _held.reset(token)
