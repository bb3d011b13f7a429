"""`disk`: the models, images, kernels, sources and volumes that qwenstack brought, and who needs each."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from docker.errors import APIError
from pydantic import BaseModel, Field

from qwenstack.building.sources import local_source
from qwenstack.compose import names
from qwenstack.compose.caches import KERNELS_FOLDER
from qwenstack.facts.models.entries import entry_of
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.hub.cache import CachedRepository, shared_folders
from qwenstack.hub.transfer import PARTIAL_SUFFIX
from qwenstack.images.bake import TARGET_LABEL
from qwenstack.runtime.daemon import Daemon
from qwenstack.stack.disk.needs import NeededOnDisk
from qwenstack.state.brought import noted_at, notes
from qwenstack.state.paths import cache_dir
from qwenstack.userpath import user_path

_SHORT_COMMIT = 7


class DiskItem(BaseModel):
    kind: Literal["model", "image", "kernels", "source", "volume"]
    name: str
    """What `rm` takes."""
    bytes: int | None
    last_used: datetime | None
    needed_by: list[str]
    """Stacks, locks and other containers."""
    kept_because: str = ""
    """Why `--prune` leaves it even if nothing needs it."""
    parts: list[str] = Field(default_factory=list, exclude=True)
    """Its paths, or an image's id and tags."""

    @property
    def is_prunable(self) -> bool:
        return not self.needed_by and not self.kept_because


class DiskItems(BaseModel):
    items: list[DiskItem]
    removed: list[str] = []


def inventory(daemon: Daemon) -> list[DiskItem]:
    """The largest of each kind first. Of a remote host, only the images and volumes can be seen."""
    needs = NeededOnDisk.on(daemon)
    on_files = [_models(needs), _kernels(needs), _sources()] if daemon.is_local else []
    items = []
    for of_one_kind in [*on_files, _images(daemon, needs), _volumes(daemon, needs)]:
        items += sorted(of_one_kind, key=lambda item: -(item.bytes or 0))
    for item in items:
        if needs.running.intersection(item.needed_by):
            item.last_used = _moment(time.time())
    return items


def _models(needs: NeededOnDisk) -> Iterator[DiskItem]:
    downloads: dict[CachedRepository, dict[str, set[Path]]] = defaultdict(lambda: defaultdict(set))
    for folder, repository, commit, name, digest in notes("files"):
        cache = CachedRepository(Path(folder), repository)
        title = f"{repository}:{split_parts(name)[0]}" if is_gguf(name) else repository
        # Where the disk has no links, the snapshot holds the file itself.
        places = [cache.blob(digest), cache.blob(digest + PARTIAL_SUFFIX), cache.snapshot(commit) / name]
        downloads[cache][f"{title}@{commit[:_SHORT_COMMIT]}"] |= {_real(path) for path in places if _is_file(path)}
    found = (path for folder in shared_folders() for path in folder.glob("hub/models--*--*"))
    others = (CachedRepository(path.parents[1], "/".join(path.name.split("--", 2)[1:])) for path in found)
    for cache in dict.fromkeys([*downloads, *others]):
        yield from _models_in(cache, downloads.get(cache, {}), needs)


def _models_in(cache: CachedRepository, downloads: dict[str, set[Path]], needs: NeededOnDisk) -> Iterator[DiskItem]:
    """One item for each of our downloads, and one for the rest if a stack or qwenstack's catalog knows the model."""
    users: dict[Path, set[str]] = defaultdict(set)
    for need in needs.models:
        for path in need.files_in(cache):
            users[path].add(need.by)
    everything = [path for part in ("blobs", "snapshots") for path in _walk(cache.path / part)]
    links = [path for path in everything if path.is_symlink()]
    stored = {_real(path) for path in everything if _is_file(path)}

    def item(name: str, files: set[Path], needed_by: Iterable[str], kept_because: str = "") -> DiskItem:
        # A small file that another commit shares, such as a tokenizer, stays.
        going = {path for path in files if not users[path]}
        parts = [cache.path] if going == stored else [*going, *(link for link in links if _real(link) in going)]
        return _of_files("model", name, files, sorted(needed_by), kept_because, parts)

    for name, files in downloads.items():
        if files:
            yield item(name, files, users[max(files, key=os.path.getsize)])
    rest = stored.difference(*downloads.values())
    needed_by = {user for path in rest for user in users[path]}
    if rest and (needed_by or entry_of(cache.repository)):
        yield item(cache.repository, rest, needed_by, "qwenstack did not download it")


def _kernels(needs: NeededOnDisk) -> Iterator[DiskItem]:
    root = user_path(os.environ.get(names.CACHE_VARIABLE) or "~/.cache").absolute() / KERNELS_FOLDER
    for folder in root.glob("*/"):
        yield _of_files("kernels", folder.name, _walk(folder), needs.of(folder.name), "", [folder])


def _sources() -> Iterator[DiskItem]:
    for folder in cache_dir().glob("sources/*/[0-9a-f]*/"):
        item = _of_files(
            "source", f"{folder.parent.name}@{folder.name[:_SHORT_COMMIT]}", _walk(folder), [], "", [folder]
        )
        if local_source(folder, "").revision != folder.name:
            item.kept_because = "it has local changes"
        yield item


def _images(daemon: Daemon, needs: NeededOnDisk) -> Iterator[DiskItem]:
    stacks = {found["ImageID"] for found in daemon.sdk.api.containers(all=True, filters={"label": names.STACK_LABEL})}
    for image in daemon.sdk.api.images():
        used = noted_at("images", daemon.key, image["Id"])
        if used or image["Id"] in stacks or TARGET_LABEL in (image["Labels"] or {}):
            tags = [tag for tag in image["RepoTags"] or [] if tag != "<none>:<none>"]
            yield DiskItem(
                kind="image",
                name=next(iter(tags), image["Id"][:19]),
                bytes=image["Size"],
                last_used=_moment(used),
                needed_by=needs.of(image["Id"]),
                kept_because="" if used else "qwenstack has no note of bringing it",
                parts=[image["Id"], *tags],
            )


def _volumes(daemon: Daemon, needs: NeededOnDisk) -> Iterator[DiskItem]:
    ours = daemon.sdk.api.volumes(filters={"label": names.STACK_LABEL})["Volumes"] or []
    sizes = _volume_sizes(daemon, {volume["Name"]: Path(volume["Mountpoint"]) for volume in ours})
    for name in (volume["Name"] for volume in ours):
        yield DiskItem(
            kind="volume",
            name=name,
            bytes=sizes.get(name),
            last_used=None,
            needed_by=needs.of(name),
            kept_because="its chats, keys or metrics cannot be downloaded again",
        )


def _volume_sizes(daemon: Daemon, folders: dict[str, Path]) -> dict[str, int]:
    """Docker is asked only if the folders cannot be read, as it measures everything, for one caller at a time."""
    if all(daemon.is_local and os.access(folder, os.R_OK) for folder in folders.values()):
        return {name: _size_and_use(_walk(folder))[0] for name, folder in folders.items()}
    with suppress(APIError):
        sizes = {volume["Name"]: volume["UsageData"]["Size"] for volume in daemon.sdk.api.df().get("Volumes") or []}
        return {name: size for name, size in sizes.items() if size >= 0}
    return {}


def _size_and_use(files: Iterable[Path]) -> tuple[int, float]:
    size, used = 0, 0.0
    for file in files:
        with suppress(OSError):
            status = file.lstat()
            size, used = size + status.st_size, max(used, status.st_atime, status.st_mtime)
    return size, used


def _of_files(
    kind: Literal["model", "kernels", "source"],
    name: str,
    files: Iterable[Path],
    needed_by: list[str],
    kept_because: str,
    parts: Iterable[Path],
) -> DiskItem:
    size, used = _size_and_use(files)
    return DiskItem(
        kind=kind,
        name=name,
        bytes=size,
        last_used=_moment(used),
        needed_by=needed_by,
        kept_because=kept_because,
        parts=[*map(str, parts)],
    )


def _walk(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, files in os.walk(folder) for name in files]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 - never raises


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(int(seconds), UTC) if seconds else None
