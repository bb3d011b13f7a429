"""The folder that outlives a test run, and the locks that let several runs share it."""

from pathlib import Path

from filelock import FileLock

# Read at import, before any test moves the home folders.
CACHE = Path.home() / ".cache" / "qwenstack-rig"


def making(part: str) -> FileLock:
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{part}.lock")
