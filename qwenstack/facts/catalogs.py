"""The catalogs that the user has added. Each is a record and a checked copy of its files, so none needs a network."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from qwenstack.userpath import xdg_folder

RECORD_VERSION = 1


@dataclass(frozen=True, eq=False)
class AddedCatalog:
    name: str
    source: str
    copy: str
    """The folder of its files, beside the record. Other contents get another name."""
    fetched: str = ""
    commit: str | None = None
    images: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    """Its files that stand in for packaged ones, such as `recipes/cpu-demo`. Otherwise the packaged one wins."""
    agreed: list[str] = field(default_factory=list)
    """What it does beyond the limits, in the words that the user saw."""

    def files(self, kind: str) -> dict[str, Path]:
        """Its `models` or its `recipes`, by name."""
        return yaml_files(catalogs_dir() / self.copy / kind)


_on_trial: ContextVar[AddedCatalog | None] = ContextVar("catalog_on_trial", default=None)


def catalogs_dir() -> Path:
    return _under(os.environ.get("XDG_CONFIG_HOME"), os.environ.get("HOME"))


@cache
def _under(*_variables: str | None) -> Path:
    """A search for a pick asks thousands of times."""
    return xdg_folder("XDG_CONFIG_HOME", Path.home() / ".config") / "qwenstack/catalogs"


def yaml_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yml"))}


def added_catalogs() -> tuple[AddedCatalog, ...]:
    """A record that cannot be read is passed over, so that the packaged catalog always works."""
    folder, trial = catalogs_dir(), _on_trial.get()
    try:
        stored = _records(folder, folder.stat().st_mtime_ns)
    except OSError:
        stored = ()
    return (*(each for each in stored if each.name != trial.name), trial) if trial else stored


@lru_cache(maxsize=1)
def _records(folder: Path, _changed: int) -> tuple[AddedCatalog, ...]:
    found = []
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            record = json.loads(path.read_bytes())
            if record.pop("version") == RECORD_VERSION and (folder / record["copy"]).is_dir():
                found.append(AddedCatalog(**record))
    return tuple(found)


@contextmanager
def on_trial(catalog: AddedCatalog) -> Iterator[None]:
    """Count it as added, while it is checked and stored."""
    token = _on_trial.set(catalog)
    try:
        yield
    finally:
        _on_trial.reset(token)
        _records.cache_clear()
