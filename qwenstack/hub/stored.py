"""Finds a recipe's model in the cache without asking the Hub."""

import json
from dataclasses import dataclass
from pathlib import Path

from qwenstack.engines.weights import loads_gguf, needed_files
from qwenstack.errors import InputError
from qwenstack.hub.cache import CachedRepository, model_folders
from qwenstack.hub.local import path_of, resolve_local
from qwenstack.recipe.locations import DEFAULT_REVISION
from qwenstack.recipe.schema import Recipe


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    """The model folder, which the stack mounts."""
    commit: str
    names: list[str]
    downloaded_bytes: int = 0


def find_stored(recipe: Recipe) -> StoredModel | None:
    """The first folder that holds every file that the recipe needs.

    An earlier commit will do where the branch has moved on to one whose files were renamed or never downloaded.
    """
    for folder in model_folders(recipe):
        cache = CachedRepository(folder, recipe.model)
        for commit in cache.commits_of(recipe.revision or DEFAULT_REVISION):
            try:
                names = needed_files(recipe, cache.names_in(commit))
            except InputError:
                continue
            if loads_gguf(recipe) or _has_every_shard(cache.snapshot(commit), names):
                return StoredModel(folder, commit, names)
    return None


def path_here(recipe: Recipe) -> Path | None:
    """A GGUF's file or a checkpoint's folder, whether local or stored. None if it is not downloaded."""
    if recipe.model_is_local:
        return path_of(resolve_local(recipe).model)
    if (stored := find_stored(recipe)) is None:
        return None
    folder = CachedRepository(stored.folder, recipe.model).snapshot(stored.commit)
    return folder / stored.names[0] if loads_gguf(recipe) else folder


def _has_every_shard(snapshot: Path, names: list[str]) -> bool:
    weight_format = Path(names[-1]).suffix
    for index in (name for name in names if name.endswith(f"{weight_format}.index.json")):
        try:
            shards = set(json.loads((snapshot / index).read_bytes())["weight_map"].values())
        except (ValueError, KeyError, TypeError, AttributeError):
            return False
        if not all((snapshot / str(shard)).exists() for shard in shards):
            return False
    return True
