"""Where qwenstack keeps things, under the XDG directories."""

from pathlib import Path

from qwenstack.userpath import xdg_folder


def state_dir() -> Path:
    return xdg_folder("XDG_STATE_HOME", Path.home() / ".local/state") / "qwenstack"


def cache_dir() -> Path:
    return xdg_folder("XDG_CACHE_HOME", Path.home() / ".cache") / "qwenstack"


def data_dir() -> Path:
    return xdg_folder("XDG_DATA_HOME", Path.home() / ".local/share") / "qwenstack"
