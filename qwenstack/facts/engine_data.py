"""Reads the engines' data files without importing their code, which would slow down `--help`."""

import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def engine_paths(name: str) -> dict[str, Path]:
    """That file or folder of each engine that has one, by the engine's name."""
    package = find_spec("qwenstack.engines")
    roots = (package and package.submodule_search_locations) or []
    return {path.parent.name: path for root in roots for path in sorted(Path(root).glob(f"*/{name}"))}


@cache
def engine_data(file_name: str) -> dict[str, dict[str, Any]]:
    """That TOML file of each engine that has one, by the engine's name."""
    return {engine: tomllib.loads(file.read_text("utf-8")) for engine, file in engine_paths(file_name).items()}


@cache
def toml_files(folder: Path) -> list[dict[str, Any]]:
    """Every TOML file in the folder, in the order of their names."""
    return [tomllib.loads(file.read_text("utf-8")) for file in sorted(folder.glob("*.toml"))]
