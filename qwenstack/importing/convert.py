"""One launch as the data of a short recipe."""

import re
from typing import Any

from qwenstack.compose.names import STACK_LABEL
from qwenstack.engines import engine_named
from qwenstack.engines.base import Engine, Fields
from qwenstack.errors import InputError
from qwenstack.importing.arguments import read_arguments
from qwenstack.importing.container import container_settings
from qwenstack.importing.files import Files
from qwenstack.importing.image import entrypoint, own_image, stand_in_image
from qwenstack.importing.launches import Launch
from qwenstack.importing.network import take_address, take_cluster
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import pairs_of, text_of
from qwenstack.importing.unknown import without_unknowns
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.layers import as_stack_name
from qwenstack.recipe.schema import Recipe

_PATH_FIELDS = {"model", "projector", "chat_template"}


def recipe_data(launch: Launch, reading: Reading) -> Fields:
    engine = engine_named(launch.engine)
    arguments = read_arguments(launch, engine, reading)
    flags, env = arguments.flags, arguments.env
    if engine.argparse and "model" in flags:
        # vLLM answers to the model as it was typed, and existing clients ask for that.
        flags.setdefault("served-model-name", flags["model"])
    files = Files(launch, engine, reading)
    data: Fields = {"name": _name(launch), "engine": engine.name, "require_api_key": arguments.needs_key or None}
    located = files.take_fields(flags)
    data |= take_address(flags, launch, engine, reading) | take_cluster(flags, env, reading)
    _settle_projector(flags, located, reading)
    mounts = files.mounts(flags, env, model_is_local=str(located.get("model")).startswith(("/", "~", ".")))
    data |= engine.fold(flags) | located
    if not data.get("model"):
        raise InputError(
            f"{reading.source}: the launch at {launch.label} names no model.",
            "A recipe serves one model: add --model to the command, and import it again.",
            code="no-model",
        )
    data["flags"] = {name: value for name, value in data["flags"].items() if value is not None}
    container = container_settings(launch.service, env, reading) if launch.service else _as_on_the_host(data, engine)
    image = own_image(launch, reading)
    if "image" in image:
        container["entrypoint"] = entrypoint(launch, engine, image["image"])
    data |= {"env": env, "pass_env": arguments.pass_env, "container": _filled(container | {"mounts": mounts})}
    data = _filled(data)
    data |= image or stand_in_image(data, engine, reading)
    return _readable(data, recipe_from_data(data, reading.source))


def _name(launch: Launch) -> str | None:
    service = launch.service or {}
    name = pairs_of(service.get("labels")).get(STACK_LABEL) or text_of(service.get("container_name"))
    return as_stack_name(without_unknowns(name)) or None


def _settle_projector(flags: Fields, located: Fields, reading: Reading) -> None:
    """llama.cpp fetches a Hub model's projector unless told not to. A recipe has it the other way round."""
    if "hf-repo" not in flags or "projector" in located:
        return
    if flags.get("mmproj-auto") is False:
        del flags["mmproj-auto"]
    elif "mmproj-auto" not in flags:
        reading.note(
            "-hf also loads the repository's vision projector, if it has one; the recipe is for text only.",
            "For images, add `projector:` with that file's name.",
            severity="info",
        )


def _as_on_the_host(data: Fields, engine: Engine) -> Fields:
    """What a process has for free, and a container must be given."""
    if engine.name == "vllm":
        return {"ipc": "host"}
    return {"ulimits": {"memlock": -1}, "capabilities": ["IPC_LOCK"]} if "mlock" in str(data.get("load_mode")) else {}


def _filled(data: Fields) -> Fields:
    return {key: value for key, value in data.items() if value not in (None, [], {})}


def _readable(data: Fields, recipe: Recipe) -> Fields:
    """In the schema's order, with numbers written as numbers. Paths stay as they were written."""
    typed = recipe.model_dump(mode="json", exclude={*_PATH_FIELDS, "container", "flags", "env"}, exclude_none=True)
    present = data.keys() | {"model_file", "revision"} & typed.keys()
    if re.match(r"[\w]", data["model"]):
        typed["model"] = recipe.model
    return {key: typed[key] if key in typed else _numbers(data[key]) for key in Recipe.model_fields if key in present}


def _numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _numbers(item) for key, item in value.items()}
    if isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,9})(?:\.\d{1,4})?", value):
        number = float(value) if "." in value else int(value)
        return number if str(number) == value else value
    return value
