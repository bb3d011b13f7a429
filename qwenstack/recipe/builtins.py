"""The recipes that have a name: those that ship with qwenstack, and those of added catalogs. Each is one YAML file."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from qwenstack.facts.catalogs import AddedCatalog, added_catalogs, yaml_files

BUILTIN_FOLDER = Path(__file__).with_name("builtin")


def builtin_names() -> list[str]:
    return sorted(yaml_files(BUILTIN_FOLDER))


def named_recipes() -> Mapping[str, Path]:
    return _with_added(added_catalogs())


@lru_cache(maxsize=1)
def _with_added(catalogs: tuple[AddedCatalog, ...]) -> dict[str, Path]:
    files = yaml_files(BUILTIN_FOLDER)
    for catalog in catalogs:
        own = catalog.files("recipes").items()
        files |= {name: file for name, file in own if name not in files or f"recipes/{name}" in catalog.replaces}
    return dict(sorted(files.items()))
