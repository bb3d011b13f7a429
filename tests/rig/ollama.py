"""Real Ollama from conda-forge, as a server that qwenstack has no engine for."""

from pathlib import Path

from tests.rig.cache import CACHE, making
from tests.rig.tools import call


def ollama_folder() -> Path:
    """Its installation, which runs in any Debian container that mounts it."""
    folder = CACHE / "ollama"
    with making(folder.name):
        if not (folder / "bin" / "ollama").exists():
            call("micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", "ollama=0.24.0=cpu*")
    return folder
