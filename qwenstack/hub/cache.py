"""The Hugging Face cache on this machine, in the layout that huggingface_hub and the engines all read."""

import os
from dataclasses import dataclass
from pathlib import Path

from qwenstack.compose.fetch import own_cache
from qwenstack.compose.names import MODELS_VARIABLE
from qwenstack.recipe.locations import is_commit, repository_folder
from qwenstack.recipe.schema import Recipe
from qwenstack.state.files import write_atomically
from qwenstack.state.paths import data_dir
from qwenstack.userpath import user_path


def _from_environment(variable: str) -> Path | None:
    return user_path(os.environ[variable]).absolute() if os.environ.get(variable) else None


def model_folders(recipe: Recipe) -> list[Path]:
    """The folders that may hold the model, best first."""
    own = own_cache(recipe)
    return [user_path(own)] if own else shared_folders()


def shared_folders() -> list[Path]:
    """The model folders of every recipe that mounts none of its own, best first."""
    # For when a container, running as root, made the usual one. It lies outside ~/.cache, which may be root's too.
    spare = data_dir() / "models"
    if chosen := _from_environment(MODELS_VARIABLE) or _from_environment("HF_HOME"):
        return [chosen, spare]
    # huggingface_hub follows these two variables. A Compose file cannot, so plain Compose fills the one in ~/.cache.
    hub, cache = _from_environment("HF_HUB_CACHE"), _from_environment("XDG_CACHE_HOME")
    folders = [hub.parent] if hub and hub.name == "hub" else []
    folders += [cache / "huggingface"] if cache else []
    return [*folders, Path.home() / ".cache/huggingface", spare]


def nearest_existing(path: Path) -> Path:
    return next(candidate for candidate in (path, *path.parents) if os.path.lexists(candidate))


def is_readable_file(path: Path) -> bool:
    """False, where Path.is_file would raise, inside another user's private folder."""
    return os.access(path, os.R_OK) and path.is_file()


@dataclass(frozen=True)
class CachedRepository:
    folder: Path
    repository: str

    @property
    def path(self) -> Path:
        return self.folder / repository_folder(self.repository)

    def blob(self, digest: str) -> Path:
        return self.path / "blobs" / digest

    def snapshot(self, commit: str) -> Path:
        return self.path / "snapshots" / commit

    def commit_of(self, revision: str) -> str | None:
        if is_commit(revision):
            return revision
        ref = self.path / "refs" / revision
        commit = ref.read_text("ascii", "replace").strip() if is_readable_file(ref) else None
        return commit if is_commit(commit) else None

    def commits_of(self, revision: str) -> list[str]:
        """What the revision means now, and then, newest first, the stored commits that it may have meant before."""
        if not (commit := self.commit_of(revision)):
            return []
        if is_commit(revision):
            return [commit]
        named = {self.commit_of(ref.name) for ref in (self.path / "refs").iterdir()}
        others = [path for path in self.path.glob("snapshots/*") if is_commit(path.name) and path.name not in named]
        return [commit, *(path.name for path in sorted(others, key=os.path.getmtime, reverse=True))]

    def names_in(self, commit: str) -> list[str]:
        snapshot = self.snapshot(commit)
        files = (Path(parent, name) for parent, _, names in os.walk(snapshot) for name in names)
        return sorted(file.relative_to(snapshot).as_posix() for file in files if is_readable_file(file))

    def obstacle(self, commit: str, revision: str, names: list[str]) -> Path | None:
        """A folder that storing these files would have to write to, and that this user may not."""
        targets = [self.snapshot(commit) / name for name in names]
        targets += [self.blob("any")] if names else []
        targets += [self.path / "refs" / revision] if self.commit_of(revision) != commit else []
        folders = (nearest_existing(target.parent) for target in targets)
        return next((folder for folder in folders if not os.access(folder, os.W_OK | os.X_OK)), None)

    def link(self, commit: str, name: str, digest: str) -> None:
        entry, blob = self.snapshot(commit) / name, self.blob(digest)
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.unlink(missing_ok=True)
        try:
            entry.symlink_to(os.path.relpath(blob, entry.parent))  # relative, so that it holds in the container
        except OSError:
            blob.replace(entry)  # exFAT and the like have no links

    def point(self, revision: str, commit: str) -> None:
        """Record what a branch or tag means. The engines go by this when the Hub is out of reach."""
        if self.commit_of(revision) != commit:
            write_atomically(self.path / "refs" / revision, commit)
