"""What the stacks, the locks and other people's containers need. In doubt, a thing counts as needed."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from qwenstack.compose import names
from qwenstack.compose.caches import image_folder
from qwenstack.engines.weights import gguf_models
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.hub.cache import CachedRepository
from qwenstack.hub.commits import all_weights
from qwenstack.recipe.locations import is_commit
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import image_id
from qwenstack.state.brought import notes
from qwenstack.state.paths import state_dir
from qwenstack.state.pins import read_pins
from qwenstack.state.stacks import load_last_good


@dataclass(frozen=True)
class ModelNeed:
    by: str
    words: str
    """Text that holds the Hub ids or the paths of the models. None of them is known if it is empty."""
    commit: str | None = None
    file: str | None = None

    def files_in(self, cache: CachedRepository) -> set[Path]:
        """The real paths of what it needs from this repository."""
        if self.words and cache.repository not in self.words.split() and cache.path.name not in self.words:
            return set()
        commits = (
            [self.commit or ""] if is_commit(self.commit) else [path.name for path in cache.path.glob("snapshots/*")]
        )
        needed = set()
        for commit in commits:
            stored = cache.names_in(commit)
            other_quants = (
                set(gguf_models(stored)) - {split_parts(self.file)[0]} if self.file and is_gguf(self.file) else ()
            )
            needed |= {
                Path(os.path.realpath(cache.snapshot(commit) / name))
                for name in stored
                if split_parts(name)[0] not in other_quants
            }
        return needed


@dataclass
class NeededOnDisk:
    models: list[ModelNeed] = field(default_factory=list)
    by_name: dict[str, set[str]] = field(default_factory=dict)
    """Who needs each image id, volume and folder of kernels."""
    running: set[str] = field(default_factory=set)

    @classmethod
    def on(cls, daemon: Daemon) -> Self:
        """Raises for a damaged record or lock, since nobody can tell what that needs."""
        needs = cls()
        recorded = needs._add_records(daemon)
        needs._add_locks(daemon)
        needs._add_containers(daemon, recorded)
        return needs

    def of(self, name: str) -> list[str]:
        return sorted(self.by_name.get(name, ()))

    def _add(self, name: str | None, by: str) -> None:
        if name:
            self.by_name.setdefault(name, set()).add(by)

    def _add_image(self, image: str, by: str, daemon: Daemon) -> None:
        self._add(image_id(daemon, image), by)
        self._add(image_folder(image), by)

    def _add_records(self, daemon: Daemon) -> set[str]:
        """Those of every daemon, as two on one machine share its caches. Returns the containers that they describe."""
        containers = set()
        for folder in state_dir().glob("stacks/*/*/"):
            if good := load_last_good(folder.parent.name, folder.name):
                containers.add(good.container_id)
                self._add(good.image_id, folder.name)
                self._add_image(good.running.image, folder.name, daemon)
                for model in all_weights(good.running):
                    self.models.append(ModelNeed(folder.name, model.model, model.revision, model.model_file))
        return containers

    def _add_locks(self, daemon: Daemon) -> None:
        here = [*Path.cwd().glob("*.yml.lock"), *Path.cwd().glob("*.yaml.lock"), *state_dir().glob("pins/*.lock")]
        for path in {*here, *(Path(noted) for (noted,) in notes("locks"))}:
            for pin in read_pins(path).values():
                if image := pin.pinned.get("image"):
                    self._add_image(image, str(path), daemon)
                if model := pin.asked.get("model"):
                    self.models.append(
                        ModelNeed(str(path), model, pin.pinned.get("revision"), pin.pinned.get("model_file"))
                    )
                if drafter := pin.asked.get("drafter"):
                    self.models.append(ModelNeed(str(path), drafter, pin.pinned.get("drafter_revision")))

    def _add_containers(self, daemon: Daemon, recorded: set[str]) -> None:
        for found in daemon.sdk.api.containers(all=True):
            labels, mounts = found["Labels"] or {}, found["Mounts"] or []
            by = labels.get(names.STACK_LABEL) or f"the container {(found['Names'] or ['?'])[0].lstrip('/')}"
            self._add(found["ImageID"], by)
            self._add(image_folder(found["Image"]), by)
            for mount in mounts:
                self._add(mount.get("Name"), by)
            if found["State"] == "running":
                self.running.add(by)
            if found["Id"] not in recorded:
                # A quant follows a Hub id after a colon, and a server with several models lists them in a file.
                words = " ".join([found["Command"].replace(":", " "), *(mount.get("Source", "") for mount in mounts)])
                self.models.append(ModelNeed(by, "" if names.MODELS_LABEL in labels else f"{words} -"))
