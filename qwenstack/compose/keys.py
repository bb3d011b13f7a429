"""How a stack's containers get its API key: from the shell, or else from a service that makes one and keeps it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qwenstack.compose import names
from qwenstack.compose.configs import declared_configs, mounted_configs
from qwenstack.compose.document import Noted
from qwenstack.engines import engine_for
from qwenstack.engines.hangs import SCRIPT_FOLDER
from qwenstack.engines.values import Launch
from qwenstack.recipe.nodes import is_worker
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

_SCRIPT = f"{SCRIPT_FOLDER}/make.sh"


def has_key(recipe: Recipe) -> bool:
    """A cluster's worker serves no HTTP, so it needs none."""
    return recipe.require_api_key is not False and not is_worker(recipe)


def makes_key(recipe: Recipe) -> bool:
    """Whether the file starts with nothing exported. Any other file with a key stops without it."""
    return has_key(recipe) and recipe.require_api_key is None and engine_for(recipe).reads_key_file


def guarded_launch(recipe: Recipe) -> Launch:
    engine = engine_for(recipe)
    launch = engine.launch(recipe)
    if not has_key(recipe):
        return launch
    end = len(launch.argv) - len(recipe.extra_args)  # those stay last
    guarded = engine.guarded(replace(launch, argv=launch.argv[:end]), names.KEY_FILE if makes_key(recipe) else None)
    return replace(guarded, argv=[*guarded.argv, *launch.argv[end:]])


def key_expression(recipe: Recipe) -> str:
    """The Compose expression for the shell's key."""
    if not has_key(recipe):
        return ""
    return (
        f"${{{API_KEY_VARIABLE}:-}}" if makes_key(recipe) else f"${{{API_KEY_VARIABLE}:?this stack needs an API key}}"
    )


def key_mounts(recipe: Recipe) -> list[str]:
    return [f"{_service_name(recipe)}:{names.KEY_FOLDER}:ro"] if makes_key(recipe) else []


def after_the_key(recipe: Recipe) -> dict[str, Any]:
    """The `depends_on` of a service that reads the kept key."""
    return {_service_name(recipe): {"condition": "service_completed_successfully"}} if makes_key(recipe) else {}


def key_maker(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Its entries in the file's `services`, `volumes` and `configs`.

    It is a service of its own, because a wrapper around the engine would have to know each image's entrypoint.
    """
    if not makes_key(recipe):
        return {}
    name, labels = _service_name(recipe), names.labels(recipe.name, names.KEY_SERVICE)
    files = {_SCRIPT: Path(__file__).with_name("make_key.sh").read_text("utf-8")}
    command = ["sh", _SCRIPT, "${COMPOSE_PROJECT_NAME}", recipe.service, f"${{{API_KEY_VARIABLE}:+exported}}"]
    service = {
        "image": recipe.image,
        **({"pull_policy": "never"} if recipe.build else {}),
        "entrypoint": Noted(command, "Runs for a moment before the engine, so that the stack is never open."),
        "user": Noted("0", "The volume is root's."),
        "network_mode": "none",
        "volumes": [f"{name}:{names.KEY_FOLDER}"],
        "configs": mounted_configs(name, files),
        "labels": labels,
    }
    return {
        "services": {name: service},
        "volumes": {name: {"labels": labels}},
        "configs": declared_configs(name, files),
    }


def key_header(recipe: Recipe) -> list[str]:
    if makes_key(recipe):
        command = f"docker compose -f FILE exec {recipe.service} cat {names.KEY_FILE}"
        return [f"Clients need {API_KEY_VARIABLE}, or else the key that the stack makes: {command}"]
    return [f"Required variable: {API_KEY_VARIABLE}"] if has_key(recipe) else []


def _service_name(recipe: Recipe) -> str:
    return names.addon_service(recipe.service, names.KEY_SERVICE)
