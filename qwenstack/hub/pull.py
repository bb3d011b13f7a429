"""Gets a recipe's model to where its engine will look for it."""

import os
from dataclasses import replace

from pydantic import BaseModel

from qwenstack.compose.fetch import fetch_command
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.hub.checkpoint import checkpoint_findings
from qwenstack.hub.commits import all_weights, at_commit, folder_on_host
from qwenstack.hub.local import missing_files, resolve_local
from qwenstack.hub.lookup import with_prediction_file
from qwenstack.hub.stored import StoredModel, find_stored
from qwenstack.progress import Report
from qwenstack.recipe.locations import repository_folder
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon, connect, points_at_remote
from qwenstack.runtime.fetch import run_fetch
from qwenstack.runtime.images import image_id, pull_image
from qwenstack.state.brought import note


class Pulled(BaseModel):
    ok: bool = True
    model: str
    files: list[str]
    """Paths on the host."""
    revision: str | None = None
    host: str = "localhost"
    downloaded_bytes: int | None = None
    """Not counted on a remote host."""


def fetch_model(model: Recipe, daemon: Daemon, report: Report) -> Recipe:
    """Download one model to the Docker host, and return it tied to the commit that came."""
    from qwenstack.hub.api import HubUnreachable

    if daemon.is_local:
        stored = _download(model, report)
        return at_commit(model, stored.commit, stored.names)
    try:
        return at_commit(model, *_download_on_host(model, daemon, report))
    except HubUnreachable:
        report(f"The Hub is out of reach from here, so {model.model} is left to {daemon.host_name} and its cache.")
        return model


def pull(recipe: Recipe, report: Report) -> Pulled:
    """Download what the recipe's revision means today, on the host that Docker points at."""
    each = [_pull_one(weights, report) for weights in all_weights(with_prediction_file(recipe))]
    files = list(dict.fromkeys(file for pulled in each for file in pulled.files))
    counted = [pulled.downloaded_bytes for pulled in each if pulled.downloaded_bytes is not None]
    return each[0].model_copy(update={"files": files, "downloaded_bytes": sum(counted) if counted else None})


def _pull_one(recipe: Recipe, report: Report) -> Pulled:
    if not recipe.hands_on("model"):
        cause = f"`pull` is not available for {recipe.name}, whose server downloads its model by itself."
        raise InputError(cause, "`qwenstack up` starts it, and follows the download.", code="not-available")
    if recipe.model_is_local:
        return _local_model(recipe)
    for finding in checkpoint_findings(recipe, files_are_here=False):
        if finding.severity != "info":
            report(str(replace(finding, severity="warning")))  # the files are the same under any method
    if points_at_remote():
        daemon = connect()
        commit, names = _download_on_host(recipe, daemon, report)
        files = _paths(recipe, folder_on_host(recipe, daemon), commit, names)
        return Pulled(model=recipe.model, files=files, revision=commit, host=daemon.host_name)
    stored = _download(recipe, report)
    files = _paths(recipe, str(stored.folder), stored.commit, stored.names)
    return Pulled(model=recipe.model, files=files, revision=stored.commit, downloaded_bytes=stored.downloaded_bytes)


def _download(recipe: Recipe, report: Report) -> StoredModel:
    # Imported here, as the Hub client takes longer to load than all else that `up` does for a stored model.
    from qwenstack.hub.api import HubRefused, HubUnreachable, patiently
    from qwenstack.hub.download import download

    try:
        return patiently(lambda: download(recipe, report), report)
    except (HubUnreachable, HubRefused, InputError) as error:
        if not (stored := find_stored(recipe)):
            raise
        report(f"{error.cause} So the stored copy is taken.")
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


def _download_on_host(recipe: Recipe, daemon: Daemon, report: Report) -> tuple[str, list[str]]:
    """Download on a remote host, in a container of the engine's image. Returns the commit and its files."""
    from qwenstack.hub import api as hub

    commit, names = hub.patiently(lambda: hub.resolve(recipe), report)
    (weights,) = hub.patiently(lambda: hub.describe(recipe, commit, names[-1:]), report)
    if weights.token and not os.environ.get("HF_TOKEN"):
        cause = f"{recipe.model} needs a token, and your stored login is not sent to {daemon.host_name}."
        raise InputError(cause, "export HF_TOKEN with a token that may go there.", code="repo-access")
    if not image_id(daemon, recipe.image):
        if recipe.build:
            cause = f"The download runs in {recipe.image}, which {daemon.host_name} does not have yet."
            raise InputError(cause, f"qwenstack build {recipe.build}, or let `qwenstack up` do both.")
        report(f"pulling {recipe.image}, in which the download runs")
        note("images", daemon.key, pull_image(daemon, recipe.image, report))
    handed_on = {name: os.environ[name] for name in ["HF_ENDPOINT", *recipe.pass_env] if name in os.environ}
    env = handed_on | recipe.env | {"HF_TOKEN": weights.token or ""}
    run_fetch(daemon, recipe.image, fetch_command(recipe, commit, names), folder_on_host(recipe, daemon), env, report)
    return commit, names


def _paths(recipe: Recipe, folder: str, commit: str, names: list[str]) -> list[str]:
    return [f"{folder}/{repository_folder(recipe.model)}/snapshots/{commit}/{name}" for name in names]
