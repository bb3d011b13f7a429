"""Where qwenstack keeps things, under the XDG directories."""

import os
from pathlib import Path


def xdg_folder(variable: str, default: Path) -> Path:
    configured = Path(os.environ.get(variable, ""))
    return configured if configured.is_absolute() else default


def state_dir() -> Path:
    return xdg_folder("XDG_STATE_HOME", Path.home() / ".local/state") / "qwenstack"


def cache_dir() -> Path:
    return xdg_folder("XDG_CACHE_HOME", Path.home() / ".cache") / "qwenstack"


def data_dir() -> Path:
    return xdg_folder("XDG_DATA_HOME", Path.home() / ".local/share") / "qwenstack"
