"""Brings a recipe's files from the Hub into the cache on this machine."""

import os
import shlex
import shutil
import threading
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.constants import MAX_HTTP_DOWNLOAD_SIZE

from qwenstack.compose.names import MODELS_VARIABLE
from qwenstack.engines.weights import WEIGHT_FORMATS
from qwenstack.errors import HostError
from qwenstack.facts.models.entries import entry_of
from qwenstack.hub import api as hub
from qwenstack.hub.cache import CachedRepository, is_readable_file, model_folders, nearest_existing
from qwenstack.hub.stored import StoredModel
from qwenstack.hub.transfer import DownloadProgress, Transfer, bytes_held, partial_of
from qwenstack.plain import size_text
from qwenstack.recipe.locations import DEFAULT_REVISION
from qwenstack.recipe.schema import Recipe
from qwenstack.state.brought import note
from qwenstack.state.files import cannot_write
from qwenstack.state.locks import exclusive

_PARALLEL_FILES = 4


def download(recipe: Recipe, report: Callable[[str], None]) -> StoredModel:
    commit, names = hub.resolve(recipe)
    revision = recipe.revision or DEFAULT_REVISION
    caches = [CachedRepository(folder, recipe.model) for folder in model_folders(recipe)]
    with exclusive(caches[0].path.name, f"the download of {recipe.model}"):
        cache = _destination(caches, commit, revision, names, report)
        files = hub.describe(recipe, commit, _absent(cache, commit, names))
        try:
            with hub.explained(recipe):
                fetched = _store(files, cache, commit, caches, report)
        except OSError as error:
            raise cannot_write(cache.path, error) from None
        cache.point(revision, commit)  # last, so that a branch never leads to half a model
    return StoredModel(cache.folder, commit, names, fetched)


def _require_space(needed: int, free: int, place: Path) -> None:
    if needed > free:
        raise HostError(
            f"The download needs {size_text(needed)} more, and {place} has {size_text(free)} free.",
            f"Free some space, or set {MODELS_VARIABLE} to a folder on a larger disk.",
            code="disk-full",
        )


def _absent(cache: CachedRepository, commit: str, names: list[str]) -> list[str]:
    present = set(cache.names_in(commit))
    return [name for name in names if name not in present]


def _destination(
    caches: list[CachedRepository], commit: str, revision: str, names: list[str], report: Callable[[str], None]
) -> CachedRepository:
    """Of the folders that this user can complete, the one with the fewest files to go."""
    absent = {cache: _absent(cache, commit, names) for cache in caches}
    obstacles = {cache: cache.obstacle(commit, revision, absent[cache]) for cache in caches}
    usual, obstacle = caches[0], obstacles[caches[0]]
    usable = [cache for cache in caches if not obstacles[cache]]
    if obstacle is None:
        return min(usable, key=lambda cache: len(absent[cache]))
    # A chosen folder that is missing is a typing error or an unmounted disk, not a container's doing.
    if not usable or (os.environ.get(MODELS_VARIABLE) and not os.path.lexists(usual.folder)):
        raise HostError(
            f"Cannot store models in {usual.folder}: you may not write to {obstacle}.",
            f"Set {MODELS_VARIABLE} to a folder of your own.",
            code="cannot-write",
        )
    chosen = min(usable, key=lambda cache: len(absent[cache]))
    report(
        f"You may not write to {obstacle}, so {chosen.folder} is used instead. If a container made that folder, "
        f"take it back with: sudo chown -R $USER {shlex.quote(str(min(obstacle, usual.folder)))}"
    )
    return chosen


def _store(
    files: list[hub.HubFile],
    cache: CachedRepository,
    commit: str,
    others: list[CachedRepository],
    report: Callable[[str], None],
) -> int:
    """Returns the bytes that came over the network."""
    lacking = {file.digest: file for file in files if not is_readable_file(cache.blob(file.digest))}
    total = sum(file.size for file in lacking.values())
    held = sum(bytes_held(cache.blob(digest)) for digest in lacking)
    if lacking and (entry := entry_of(cache.repository)) and entry.licence_notice:
        report(f"{entry.licence_notice} The download is {total / 1e9:.1f} GB.")
    _require_space(total - held, shutil.disk_usage(nearest_existing(cache.path).resolve()).free, cache.folder)
    for file in lacking.values():
        note("files", str(cache.folder), cache.repository, commit, file.name, file.digest)
    for digest in lacking:
        _copy_from(others, digest, cache.blob(digest))
    held = sum(bytes_held(cache.blob(digest)) for digest in lacking)
    if lacking:
        _fetch(list(lacking.values()), cache, commit, DownloadProgress(cache.repository, total, held, report))
    # Weights go last: whoever finds them in a snapshot can count on the rest.
    for file in sorted(files, key=lambda file: file.name.endswith(WEIGHT_FORMATS)):
        cache.link(commit, file.name, file.digest)
    return total - held


def _copy_from(others: list[CachedRepository], digest: str, blob: Path) -> None:
    """Copying from a folder that we can only read beats downloading again."""
    if source := next((other.blob(digest) for other in others if is_readable_file(other.blob(digest))), None):
        blob.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, partial_of(blob))


def _fetch(files: list[hub.HubFile], cache: CachedRepository, commit: str, progress: DownloadProgress) -> None:
    stop, transfers = threading.Event(), []
    for file in files:
        if file.size > MAX_HTTP_DOWNLOAD_SIZE:  # the Hub serves these through Xet only, which cannot resume
            folder, token = cache.path.parent, file.token or False
            hf_hub_download(cache.repository, file.name, revision=commit, cache_dir=folder, token=token)
        else:
            transfers.append(Transfer(file, cache.blob(file.digest), progress, stop))
    # Unlike an executor's, this pool's threads are not waited for, so Ctrl-C ends a stalled download at once.
    with ThreadPool(_PARALLEL_FILES) as pool:
        try:
            list(pool.imap_unordered(Transfer.run, transfers))
        finally:
            stop.set()
