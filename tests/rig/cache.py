"""The folder that outlives a test run, and the locks that let several runs share it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

# Read at import, before any test moves the home folders.
CACHE = Path.home() / ".cache" / "qwenstack-rig"


def making(part: str) -> FileLock:
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{part}.lock")


def made_once(target: Path, make: Callable[[Path], None]) -> Path:
    """A file in a folder of the cache. `make` writes it elsewhere, so that a killed run leaves no half of it."""
    with making(target.parent.name):
        if not target.exists():
            target.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                make(draft := Path(scratch, target.name))
                draft.replace(target)
    return target
