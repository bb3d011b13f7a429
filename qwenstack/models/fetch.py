"""The command that downloads a model inside a container, where qwenstack itself does not run."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from qwenstack.engines.base import HUB_CACHE
from qwenstack.engines.llamacpp import is_pinned
from qwenstack.models.cache import DEFAULT_REVISION
from qwenstack.models.selection import gguf_files
from qwenstack.recipe.locations import is_commit, repository_folder
from qwenstack.recipe.schema import Recipe


def fetch_command(recipe: Recipe, commit: str, names: Sequence[str]) -> list[str]:
    """For the engine's image, with the model folder mounted. It leaves the Hub alone if the files are there."""
    script = Path(__file__).with_suffix(".sh").read_text("utf-8")
    branch = "" if is_commit(recipe.revision) else recipe.revision or DEFAULT_REVISION
    files = [word for name in names for word in (name, quote(name))]
    folder = f"{HUB_CACHE}/{repository_folder(recipe.model)}"
    return ["/bin/sh", "-c", script, "fetch", recipe.model, folder, commit, branch, *files]


def pinned_fetch_command(recipe: Recipe) -> list[str] | None:
    """What must run before llama.cpp, which cannot download a given commit. None if the engine needs no help."""
    commit, file = recipe.revision or "", recipe.model_file or ""
    if recipe.engine == "llamacpp" and not recipe.model_is_local and is_pinned(recipe):
        return fetch_command(recipe, commit, gguf_files(recipe, file))
    return None
