"""Makes pins and moves them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from qwenstack.building import sources
from qwenstack.engines.values import image_tag
from qwenstack.engines.weights import is_pinned, loads_gguf
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.targets import target_named
from qwenstack.hub.stored import find_stored
from qwenstack.images.bake import REVISION_LABEL
from qwenstack.preparing.pins import asked_by, mismatch, moved_with, part_for
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.locations import is_commit
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon, connect, points_at_remote
from qwenstack.runtime.images import LocalImage, add_tag, local_image, registry_digest, was_published
from qwenstack.state.brought import note
from qwenstack.state.locks import exclusive
from qwenstack.state.pins import Pin, PinKind, PinnedField, lock_path, read_pins, write_pins

_SUBJECTS: tuple[PinKind, ...] = get_args(PinKind)
_SHORT_ID = 12

Pinned = dict[PinnedField, str]


@dataclass(frozen=True)
class LockResult:
    path: Path
    before: dict[str, str]
    after: dict[str, str]


def lock(recipe: Recipe, source: str | Path) -> LockResult:
    """Pin what is not pinned yet, to what is on this host where it has a copy: that is what worked."""
    with _editing(source) as (path, pins):
        stale = [finding for subject, pin in pins.items() if (finding := mismatch(recipe, source, subject, pin))]
        if stale:
            raise QwenstackError.from_findings(replace(finding, severity="error") for finding in stale)
        return _repin(recipe, path, pins, [subject for subject in _SUBJECTS if subject not in pins], newest=False)


def upgrade(recipe: Recipe, source: str | Path, only: str | None = None) -> LockResult:
    """Move pins to what the recipe's tags and branches mean today: all, or `only` those of an image or of a model."""
    with _editing(source) as (path, pins):
        if not path.exists():
            raise InputError(f"{source} has no lock, so there is nothing to move.", f"qwenstack lock {source}")
        moved = [subject for subject in _SUBJECTS if only in (None, moved_with(subject))]
        return _repin(recipe, path, pins, moved, newest=True)


@contextmanager
def _editing(source: str | Path) -> Iterator[tuple[Path, dict[PinKind, Pin]]]:
    if str(source) == "-":
        raise InputError("A recipe from standard input has no place for a lock.", "Save it as a file first.")
    path = lock_path(source)
    with exclusive(f"pins-{hashlib.sha256(bytes(path.resolve())).hexdigest()[:_SHORT_ID]}", str(path)):
        yield path, read_pins(path)


def _repin(
    recipe: Recipe, path: Path, pins: dict[PinKind, Pin], subjects: Sequence[PinKind], *, newest: bool
) -> LockResult:
    """Writes once, after every look-up, so a failure moves nothing."""
    moved = {subject: pin for subject, pin in pins.items() if subject not in subjects}
    for subject in subjects:
        look_up = {"image": _image, "model": _model, "drafter": _drafter}[subject.rpartition(".")[2]]
        if (part := part_for(recipe, subject)) and (pinned := look_up(part, newest)):
            moved[subject] = Pin(asked=asked_by(part, subject), pinned=pinned)
    if moved != pins:
        write_pins(path, dict(sorted(moved.items())))
    note("locks", str(path.absolute()))  # so that `disk --prune` finds it from any folder
    return LockResult(path, _flat(pins), _flat(moved))


def _flat(pins: dict[PinKind, Pin]) -> dict[str, str]:
    """A part's fields have its name before them, as in `rerank.revision`."""
    return {
        subject[: subject.rfind(".") + 1] + field: value
        for subject, pin in sorted(pins.items())
        for field, value in pin.pinned.items()
    }


def _model(recipe: Recipe, newest: bool) -> Pinned:
    for other in members(recipe)[1:]:
        if not (other.model_is_local or is_pinned(other) or asked_by(other, "model") == asked_by(recipe, "model")):
            values = " and ".join(f"`{key}: {value}`" for key, value in _model(other, newest).items())
            cause = f"A lock pins the recipe's first model, so {other.served_name} would go on following its branch."
            raise InputError(cause, f"Add {values} to its entry, and run this again.", code="several-models")
    if not recipe.model_is_on_hub:
        return {}
    if not newest and not points_at_remote() and (stored := find_stored(recipe)):
        commit, names = stored.commit, stored.names
    else:
        from qwenstack.hub.api import resolve

        commit, names = resolve(recipe)
    return {"revision": commit, "model_file": names[0]} if loads_gguf(recipe) else {"revision": commit}


def _drafter(recipe: Recipe, newest: bool) -> Pinned:
    pinned = _model(drafter, newest) if (drafter := drafter_of(recipe)) else {}
    return {"drafter_file" if key == "model_file" else "drafter_revision": value for key, value in pinned.items()}


def _image(recipe: Recipe, newest: bool) -> Pinned:
    if "@" in recipe.image:
        return {"image": recipe.image}
    daemon = connect()
    here = local_image(daemon, recipe.image)
    if recipe.build:
        return _built_image(recipe, recipe.build, daemon, here, newest)
    if here and not _is_published(daemon, recipe.image, here, newest):
        return {"image": here.id}
    digest = here.digest if here and not newest else registry_digest(daemon, recipe.image)
    return {"image": f"{recipe.image}@{digest}"}


def _is_published(daemon: Daemon, image: str, here: LocalImage, newest: bool) -> bool:
    """`lock` also works offline, since the id holds on this host. `upgrade` must not take silence for an answer."""
    try:
        return was_published(daemon, image, here)
    except QwenstackError:
        if newest:
            raise
        return False


def _built_image(recipe: Recipe, build: str, daemon: Daemon, here: LocalImage | None, newest: bool) -> Pinned:
    """A tag of its own keeps the image through later builds and prunes, and lets a host without it build the commit."""
    repository, ref = target_named(build).repository, recipe.build_ref
    built_from = here.labels.get(REVISION_LABEL, "") if here else ""
    commit = built_from if repository else ""
    if repository and (not here or (ref and (newest or sources.is_commit(ref)))):
        commit = sources.resolve_ref(repository, ref or repository.commit)
        here = here if here and built_from.startswith(commit) else None
    if not here and not commit:
        raise InputError(f"{recipe.image} is not built yet, so it has no id to pin.", f"qwenstack build {build}")
    identity = (here.id.removeprefix("sha256:") if here else commit)[:_SHORT_ID]
    image = f"{recipe.image}{'-' if image_tag(recipe.image) else ':'}{identity}"
    if not here:
        return {"image": image, "build_ref": commit}
    add_tag(daemon, here.id, image)
    # An image built from a changed folder has no commit to go back to.
    return {"image": image, "build_ref": built_from} if is_commit(built_from) and repository else {"image": image}
