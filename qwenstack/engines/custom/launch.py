"""A recipe's own command and variables, with its settings in the places that they name."""

from pathlib import Path, PurePosixPath

from qwenstack.engines.hangs import SCRIPT_FOLDER
from qwenstack.engines.values import HUB_CACHE, MODEL_FOLDER, Launch, inline_template, shared_mounts, template_path
from qwenstack.engines.weights import is_pinned, loads_gguf
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.locations import is_commit, repository_folder
from qwenstack.recipe.schema import PLACEHOLDER, Mount, Recipe, Server
from qwenstack.redaction import API_KEY_VARIABLE

_PROBE = f"{SCRIPT_FOLDER}/ready.sh"


def key_variable_of(recipe: Recipe) -> str:
    """A server that takes no key still holds the stack's in its environment, where every command looks for it."""
    return (recipe.server and recipe.server.key_variable) or API_KEY_VARIABLE


def launch(recipe: Recipe) -> Launch:
    server, values = recipe.server or Server(), placeholder_values(recipe)

    def filled(text: str) -> str:
        return PLACEHOLDER.sub(lambda found: values[found[1]] or "", text)

    def is_set(text: str) -> bool:
        return all(values.get(name) for name in PLACEHOLDER.findall(text))

    probe = ["sh", _PROBE, str(server.port), server.health_path, key_variable_of(recipe)]
    files = _template(recipe) | {_PROBE: Path(__file__).with_name("ready.sh").read_text("utf-8")}
    mounts = [mount for name, (_, own) in _weights(recipe).items() if recipe.hands_on(name) for mount in own]
    return Launch(
        argv=[*map(filled, filter(is_set, server.command)), *recipe.extra_args],
        env={name: filled(value) for name, value in recipe.env.items() if is_set(value)},
        port=server.port,
        mounts=mounts + shared_mounts(recipe),
        health=server.health_command or probe,
        files=files,
        health_path=server.health_path,
    )


def placeholder_values(recipe: Recipe) -> dict[str, str | None]:
    """What each `{name}` stands for, or None where the recipe does not set it."""
    numbers = ("context", "parallel", "batch_size", "speculative_tokens")
    return {
        "drafter": None,
        **{name: location for name, (location, _) in _weights(recipe).items()},
        "served_name": recipe.served_name,
        "port": str((recipe.server or Server()).port),
        "chat_template": template_path(recipe, _template(recipe)),
        **{key: None if getattr(recipe, key) is None else str(getattr(recipe, key)) for key in numbers},
    }


def _template(recipe: Recipe) -> dict[str, str]:
    built_in = recipe.family.template if recipe.repair_template else ""
    return inline_template(recipe, built_in) if recipe.hands_on("chat_template") else {}


def _weights(recipe: Recipe) -> dict[str, tuple[str, list[Mount]]]:
    weights = {"model": _located(recipe, MODEL_FOLDER)}
    if drafter := drafter_of(recipe):
        weights["drafter"] = _located(drafter, f"{MODEL_FOLDER}/drafter")
    return weights


def _located(model: Recipe, folder: str) -> tuple[str, list[Mount]]:
    """Where the container finds these weights, and the mounts that put them there.

    A Hub model is named by its commit's folder, so no server can follow a branch. Until it has a commit, it is its id.
    """
    if model.model_is_local:
        parts = [Mount(source=part, target=f"{folder}/{PurePosixPath(part).name}") for part in split_parts(model.model)]
        return parts[0].target, parts
    snapshot = f"{HUB_CACHE}/{repository_folder(model.model)}/snapshots/{model.revision}"
    if model.model_file and is_pinned(model):
        return f"{snapshot}/{split_parts(model.model_file)[0]}", []
    return snapshot if is_commit(model.revision) and not loads_gguf(model) else model.model, []
