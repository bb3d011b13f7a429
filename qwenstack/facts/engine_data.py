"""Reads the engines' data files without importing their code, which would slow down `--help`."""

import tomllib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@cache
def engine_data(file_name: str) -> dict[str, dict[str, Any]]:
    """That TOML file of each engine that has one, by the engine's name."""
    package = find_spec("qwenstack.engines")
    roots = (package and package.submodule_search_locations) or []
    files = (file for root in roots for file in sorted(Path(root).glob(f"*/{file_name}")))
    return {file.parent.name: tomllib.loads(file.read_text("utf-8")) for file in files}
