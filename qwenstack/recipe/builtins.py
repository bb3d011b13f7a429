"""The recipes that ship with qwenstack: one YAML file each."""

from pathlib import Path

BUILTIN_FOLDER = Path(__file__).with_name("builtin")


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.yml"))
