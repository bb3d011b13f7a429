"""The command that downloads a model inside a container, where qwenstack itself does not run."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from qwenstack.engines import engine_for
from qwenstack.engines.values import HUB_CACHE
from qwenstack.engines.weights import gguf_files, is_pinned
from qwenstack.recipe.locations import DEFAULT_REVISION, is_commit, repository_folder
from qwenstack.recipe.schema import Recipe


def own_cache(recipe: Recipe) -> str | None:
    """The folder that the recipe itself mounts as the engine's cache."""
    return next((mount.source for mount in recipe.container.mounts if mount.target == HUB_CACHE), None)


def fetch_command(recipe: Recipe, commit: str, names: Sequence[str]) -> list[str]:
    """For the engine's image, with the model folder mounted. It leaves the Hub alone if the files are there."""
    script = Path(__file__).with_suffix(".sh").read_text("utf-8")
    branch = "" if is_commit(recipe.revision) else recipe.revision or DEFAULT_REVISION
    files = [word for name in names for word in (name, quote(name))]
    folder = f"{HUB_CACHE}/{repository_folder(recipe.model)}"
    return ["/bin/sh", "-c", script, "fetch", recipe.model, folder, commit, branch, *files]


def pinned_fetch_command(recipe: Recipe) -> list[str] | None:
    """What must run before an engine that cannot download a given commit. None if the engine needs no help."""
    commit, file = recipe.revision or "", recipe.model_file or ""
    if not engine_for(recipe).fetches_revisions and recipe.model_is_on_hub and is_pinned(recipe):
        return fetch_command(recipe, commit, gguf_files(recipe, file))
    return None
