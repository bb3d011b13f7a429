"""Keeps a test away from the user's state, caches and secrets."""

import os
from pathlib import Path

import pytest

# Docker's plugins and contexts, and uv's downloads, stay where they are wherever a test moves its home.
_KEPT = {
    "DOCKER_CONFIG": os.environ.get("DOCKER_CONFIG") or str(Path.home() / ".docker"),
    "UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR")
    or str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "uv"),
}
_DROPPED = ("HF_TOKEN", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def move_home(patch: pytest.MonkeyPatch, home: Path) -> None:
    for name in [*_DROPPED, *(name for name in os.environ if name.startswith("QWENSTACK_"))]:
        patch.delenv(name, raising=False)
    for name, value in _KEPT.items():
        patch.setenv(name, value)
    for kind in ("state", "cache", "config"):
        patch.setenv(f"XDG_{kind.upper()}_HOME", str(home / kind))
    patch.setenv("QWENSTACK_RECIPES_SITE", "")  # no test asks the real one
    # What a stack mounts.
    patch.setenv("HF_HOME", str(home / "cache" / "huggingface"))
    patch.setenv("QWENSTACK_CACHE", str(home / "cache"))
