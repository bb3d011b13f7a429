"""Gets a recipe's model to where its engine will look for it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from qwenstack.compose.fetch import fetch_command, own_cache, pinned_fetch_command
from qwenstack.compose.names import MODELS_VARIABLE
from qwenstack.engines import engine_for
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.hub.checkpoint import checkpoint_findings
from qwenstack.hub.local import missing_files, resolve_local
from qwenstack.hub.stored import StoredModel, find_stored
from qwenstack.progress import Report
from qwenstack.recipe.locations import repository_folder
from qwenstack.recipe.members import with_drafters
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon, connect, points_at_remote
from qwenstack.runtime.fetch import run_fetch
from qwenstack.runtime.images import image_id, pull_image
from qwenstack.runtime.machine import host_home

_HUB_ID = re.compile(r"(?<![\w./-])\w[\w.-]*/[\w.-]+(?![\w./-])")


class Pulled(BaseModel):
    ok: bool = True
    model: str
    files: list[str]
    """Paths on the host."""
    revision: str | None = None
    host: str = "localhost"
    downloaded_bytes: int | None = None
    """Not counted on a remote host."""


def model_variables(recipe: Recipe, daemon: Daemon) -> dict[str, str]:
    """The Compose variables that lead the engine to the recipe's models, as far as those are stored."""
    hub_models = [member for member in with_drafters(recipe) if not member.model_is_local]
    if not daemon.is_local:
        return {MODELS_VARIABLE: _folder_on_host(recipe, daemon) if hub_models else ""}
    folders = {str(stored.folder) for member in hub_models if (stored := find_stored(member))}
    if len(folders) > 1:
        cause = f"The models are in different folders, {' and '.join(sorted(folders))}, and a stack mounts one."
        raise InputError(cause, f"Choose one, into which the others are downloaded: export {MODELS_VARIABLE}=FOLDER")
    if not folders:
        return {MODELS_VARIABLE: ""}
    offline = {} if _names_other_repositories(recipe) else {"HF_HUB_OFFLINE": "1"}
    return {MODELS_VARIABLE: folders.pop()} | offline


def _names_other_repositories(recipe: Recipe) -> bool:
    """Whether the engine's flags name something else on the Hub, such as a tokenizer, which it downloads itself."""
    named = _HUB_ID.findall(" ".join(engine_for(recipe).launch(recipe).argv))
    return not set(named) <= {name for member in with_drafters(recipe) for name in [member.model, *member.served_names]}


def fetch_model(recipe: Recipe, daemon: Daemon, report: Report) -> None:
    """Download the recipe's models unless they are stored, in which case the Hub is not asked."""
    for member in with_drafters(recipe):
        if member.model_is_local:
            continue
        if daemon.is_local:
            if not find_stored(member):
                _download(member, report)
        elif command := pinned_fetch_command(member):
            _fetch_on_host(member, daemon, command, _folder_on_host(member, daemon), report)


def pull(recipe: Recipe, report: Report) -> Pulled:
    """Download what the recipe's revision means today, on the host that Docker points at."""
    each = [_pull_one(weights, report) for weights in with_drafters(recipe)]
    files = list(dict.fromkeys(file for pulled in each for file in pulled.files))
    counted = [pulled.downloaded_bytes for pulled in each if pulled.downloaded_bytes is not None]
    return each[0].model_copy(update={"files": files, "downloaded_bytes": sum(counted) if counted else None})


def _pull_one(recipe: Recipe, report: Report) -> Pulled:
    if recipe.model_is_local:
        return _local_model(recipe)
    for finding in checkpoint_findings(recipe, files_are_here=False):
        if finding.severity != "info":
            report(str(replace(finding, severity="warning")))  # the files are the same under any method
    if points_at_remote():
        return _pull_on_host(recipe, connect(), report)
    stored = _download(recipe, report)
    files = _paths(recipe, str(stored.folder), stored.commit, stored.names)
    return Pulled(model=recipe.model, files=files, revision=stored.commit, downloaded_bytes=stored.downloaded_bytes)


def _download(recipe: Recipe, report: Report) -> StoredModel:
    # Imported here, as the Hub client takes longer to load than all else that `up` does for a stored model.
    from qwenstack.hub.api import HubUnreachable
    from qwenstack.hub.download import download

    try:
        return download(recipe, report)
    except HubUnreachable:
        if not (stored := find_stored(recipe)):
            raise
        report("The Hub is out of reach, so the stored copy is taken without looking for a newer one.")
        return stored


def _local_model(recipe: Recipe) -> Pulled:
    if points_at_remote():
        raise InputError(
            f"{recipe.model} is a path, not a Hub id, so there is nothing to download.",
            "Copy it to the same path on the Docker host yourself.",
        )
    recipe = resolve_local(recipe)
    if missing := missing_files(recipe):
        cause = f"{missing[0]} does not exist."
        raise InputError(cause, "Correct the path, or name a Hub id.", code="model-path-wrong")
    return Pulled(model=recipe.model, files=split_parts(recipe.model), downloaded_bytes=0)


def _folder_on_host(recipe: Recipe, daemon: Daemon) -> str:
    folder = own_cache(recipe) or os.environ.get(MODELS_VARIABLE) or "~/.cache/huggingface"
    return host_home(daemon) + folder[1:] if folder.startswith("~") else folder


def _pull_on_host(recipe: Recipe, daemon: Daemon, report: Report) -> Pulled:
    from qwenstack.hub import api as hub

    commit, names = hub.resolve(recipe)
    hub.describe(recipe, commit, names[-1:])  # for its words on a gated repository; curl would say only "401"
    folder = _folder_on_host(recipe, daemon)
    _fetch_on_host(recipe, daemon, fetch_command(recipe, commit, names), folder, report)
    files = _paths(recipe, folder, commit, names)
    return Pulled(model=recipe.model, files=files, revision=commit, host=daemon.host_name)


def _fetch_on_host(recipe: Recipe, daemon: Daemon, command: Sequence[str], folder: str, report: Report) -> None:
    from huggingface_hub import get_token

    if not image_id(daemon, recipe.image):
        if recipe.build:
            cause = f"The download runs in {recipe.image}, which {daemon.host_name} does not have yet."
            raise InputError(cause, f"qwenstack build {recipe.build}, or let `qwenstack up` do both.")
        report(f"pulling {recipe.image}, in which the download runs")
        pull_image(daemon, recipe.image, report)
    handed_on = {name: os.environ[name] for name in ["HF_ENDPOINT", *recipe.pass_env] if name in os.environ}
    env = handed_on | recipe.env | {"HF_TOKEN": get_token() or ""}
    run_fetch(daemon, recipe.image, command, folder, env, report)


def _paths(recipe: Recipe, folder: str, commit: str, names: list[str]) -> list[str]:
    return [f"{folder}/{repository_folder(recipe.model)}/snapshots/{commit}/{name}" for name in names]
