"""Puts every route of vLLM behind the API key, through a middleware of ours."""

from dataclasses import replace
from pathlib import Path

from qwenstack.engines.hangs import SCRIPT_FOLDER
from qwenstack.engines.values import Launch

_MODULE = "qwenstack_guard"


def guarded(launch: Launch, key_file: str | None) -> Launch:
    """The middleware reads the key file by itself."""
    script = Path(__file__).with_name(f"{_MODULE}.py")
    search_path = [folder for folder in launch.env.get("PYTHONPATH", "").split(":") if folder]
    return replace(
        launch,
        argv=[*launch.argv, "--middleware", f"{_MODULE}.RequireKey"],
        env=launch.env | {"PYTHONPATH": ":".join([*search_path, SCRIPT_FOLDER])},
        files={**launch.files, f"{SCRIPT_FOLDER}/{script.name}": script.read_text("utf-8")},
    )
