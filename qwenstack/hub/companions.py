"""Finds and sizes the files of drafters and of borrowed projectors."""

from pathlib import Path, PurePosixPath

from qwenstack.engines.weights import WEIGHT_FORMATS
from qwenstack.errors import InputError
from qwenstack.facts.models.entries import model_entries
from qwenstack.facts.models.gguf_names import is_gguf, quant_in, split_parts
from qwenstack.hub.cache import CachedRepository
from qwenstack.hub.local import path_of
from qwenstack.hub.on_disk import file_size
from qwenstack.hub.stored import find_stored
from qwenstack.recipe.schema import Recipe


def companion_bytes(companion: Recipe, *, ask_hub: bool) -> int:
    """Adds up the files of a drafter or a projector, since few have an architecture that `fit` can read."""
    if companion.model_is_local:
        path = path_of(companion.model)
        return _weight_bytes(list(path.iterdir()) if path.is_dir() else list(map(Path, split_parts(str(path)))))
    if stored := find_stored(companion):
        folder = CachedRepository(stored.folder, companion.model).snapshot(stored.commit)
        return _weight_bytes([folder / name for name in stored.names])
    known = {name: size for entry in model_entries() for name, size in entry.drafters.items()}
    for repository, listed in (each for entry in model_entries() for each in entry.gguf.items()):
        known |= {f"{repository}:{name}": listed.size_of(name) for name in listed.files}
    if size := known.get(":".join(filter(None, [companion.model, companion.model_file]))):
        return size
    if not ask_hub:
        raise InputError(f"{companion.model} is not downloaded yet.", "Run `qwenstack fit`.", code="model-not-here")
    from qwenstack.hub import api as hub

    commit, names = hub.resolve(companion)
    return sum(file.size for file in hub.describe(companion, commit, list(filter(_holds_weights, names))))


def prediction_file(recipe: Recipe) -> str | None:
    """Names the `mtp-` file in the model's repository: a stored one, or else one in the model's own quant."""
    stored = find_stored(recipe)
    names = _prediction_files(CachedRepository(stored.folder, recipe.model).names_in(stored.commit) if stored else [])
    if not names:
        from qwenstack.hub.api import listing

        names = _prediction_files(listing(recipe)[1])
    order = [quant_in(recipe.model_file or ""), "Q8_0"]
    return next((name for quant in order for name in names if quant_in(name) == quant), min(names, default=None))


def _prediction_files(names: list[str]) -> list[str]:
    return [name for name in names if is_gguf(name) and PurePosixPath(name).name.startswith("mtp-")]


def _weight_bytes(files: list[Path]) -> int:
    return sum(file_size(file) for file in files if _holds_weights(file.name))


def _holds_weights(name: str) -> bool:
    return is_gguf(name) or name.endswith(WEIGHT_FORMATS)
