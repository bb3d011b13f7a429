"""`rm` and `disk --prune`: removes what nothing needs, once the user has agreed."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.hub.cache import CachedRepository
from qwenstack.recipe.keys import nearest
from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.oneshot import run_once
from qwenstack.stack.disk.inventory import DiskItem, inventory
from qwenstack.stack.docker_host import explained
from qwenstack.state.brought import forget_note, notes
from qwenstack.state.locks import exclusive

Agreement = Callable[[list[DiskItem]], bool]
"""Shows what is about to go, and says whether it may."""

_REMOVAL_SECONDS = 600


def prune(daemon: Daemon, agreed: Agreement) -> list[DiskItem]:
    """Remove what qwenstack brought and nothing needs. Returns what went."""
    return _remove(daemon, [item for item in inventory(daemon) if item.is_prunable], agreed)


def remove_named(daemon: Daemon, name: str, agreed: Agreement) -> list[DiskItem]:
    """Remove the item of this name. A Hub id also stands for every download from that repository."""
    items, name = inventory(daemon), name.strip()
    chosen = [item for item in items if item.name == name or (item.kind == "image" and name in item.parts)]
    chosen += [item for item in items if item.kind == "model" and re.match(rf"{re.escape(name)}[:@]", item.name)]
    if not chosen:
        similar = nearest(name, [item.name for item in items])
        fix = f"{similar}`qwenstack disk` lists what there is, and `down` removes a stack."
        raise InputError(f"qwenstack has brought nothing that is called {name}.", fix)
    for item in chosen:
        if item.needed_by:
            cause = f"{item.name} is needed by {' and '.join(item.needed_by)}. Nothing was removed."
            raise QwenstackError(cause, "Remove that stack with `qwenstack down`, or delete that lock.", code="in-use")
    return _remove(daemon, chosen, agreed)


def _remove(daemon: Daemon, chosen: list[DiskItem], agreed: Agreement) -> list[DiskItem]:
    if not chosen or not agreed(chosen):
        return []
    removed = []
    # Images go last, since root's files are removed in a container. Each item is looked at again, because a stack
    # may have started while the question stood, and because what is left of a repository changes.
    for wanted in sorted(chosen, key=lambda item: item.kind == "image"):
        items = inventory(daemon)
        for item in items:
            if (item.kind, item.name) == (wanted.kind, wanted.name) and not item.needed_by:
                with explained():
                    _remove_one(daemon, item, [each.parts[0] for each in items if each.kind == "image"])
                removed.append(item)
    _forget_removed_files()
    return removed


def _remove_one(daemon: Daemon, item: DiskItem, images: Sequence[str]) -> None:
    if item.kind == "volume":
        daemon.sdk.api.remove_volume(item.name)
    elif item.kind == "image":
        identity, *tags = item.parts
        for name in tags or [identity]:
            daemon.sdk.api.remove_image(name)
        forget_note("images", daemon.key, identity)
    else:
        repository = re.search(r"models--[^/]+", item.parts[0]) if item.kind == "model" and item.parts else None
        with exclusive(repository[0], f"the download of {item.name}") if repository else nullcontext():
            for path in item.parts:
                _remove_path(daemon, Path(path), images)


def _remove_path(daemon: Daemon, path: Path, images: Sequence[str]) -> None:
    try:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except PermissionError:
        # A container wrote it as root, so a container can remove it.
        mounts = [Mount(source=str(path.parent), target="/parent", read_only=False)]
        for image in images:
            argv = ["-rf", "--", f"/parent/{path.name}"]
            run_once(daemon, image, argv, entrypoint="rm", mounts=mounts, timeout=_REMOVAL_SECONDS)
            if not os.path.lexists(path):
                return
        raise HostError(f"You may not remove {path}, and no engine's image could.", "Remove it with sudo.") from None


def _forget_removed_files() -> None:
    """A note must not outlive its file, or it would claim one that another program downloads later."""
    for identity in list(notes("files")):
        folder, repository, commit, name, digest = identity
        cache = CachedRepository(Path(folder), repository)
        if not any(cache.path.glob(f"blobs/{digest}*")) and not os.path.lexists(cache.snapshot(commit) / name):
            forget_note("files", *identity)
