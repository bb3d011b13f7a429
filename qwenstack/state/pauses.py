"""Which containers a measurement has stopped. It is written first, so that a killed command's debt is known."""

from pathlib import Path

from qwenstack.state.files import read_json, write_json
from qwenstack.state.paths import state_dir

_VERSION = 1


def _path(daemon_key: str, stack: str) -> Path:
    return state_dir() / "pauses" / daemon_key / f"{stack}.json"


def load_pause(daemon_key: str, stack: str) -> list[str] | None:
    content = read_json(_path(daemon_key, stack), _VERSION)
    return None if content is None else list(content.get("containers", []))


def save_pause(daemon_key: str, stack: str, containers: list[str]) -> None:
    write_json(_path(daemon_key, stack), _VERSION, {"containers": containers})


def end_pause(daemon_key: str, stack: str) -> None:
    _path(daemon_key, stack).unlink(missing_ok=True)
