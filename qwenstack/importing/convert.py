"""One launch as the data of a short recipe."""

import re
from dataclasses import dataclass
from typing import Any

from qwenstack.compose.names import STACK_LABEL
from qwenstack.engines.argv import Flags
from qwenstack.engines.values import Fields
from qwenstack.facts.targets import targets
from qwenstack.importing.arguments import read_arguments
from qwenstack.importing.container import container_settings
from qwenstack.importing.differences import note_differences
from qwenstack.importing.files import Files
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.image import entrypoint, note_too_old, own_image, stand_in_image
from qwenstack.importing.maker import take_maker
from qwenstack.importing.network import take_address
from qwenstack.importing.reading import Reading
from qwenstack.importing.refusals import no_model
from qwenstack.importing.service import pairs_of, text_of, texts_of
from qwenstack.importing.surroundings import surroundings
from qwenstack.importing.unknown import without_unknowns
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.layers import as_stack_name
from qwenstack.recipe.merging import merge
from qwenstack.recipe.schema import Recipe

_PATH_FIELDS = {"model", "projector", "chat_template"}


@dataclass(frozen=True)
class Draft:
    """A launch as recipe data, which may still lack an image."""

    launch: FoundLaunch
    data: Fields
    flags: Flags
    """The launch's own, to compare the finished recipe with. So is `env`."""
    env: dict[str, str]
    taken: set[str]
    """The targets of the volumes that held the model's own files."""


def recipe_data(launch: FoundLaunch, reading: Reading) -> Fields:
    draft = drafted(launch, reading)
    return alone(finished(draft, image_for([draft], reading), reading))


def alone(data: Fields) -> Fields:
    """A router's model as a stack's only one."""
    return {key: value for key, value in data.items() if key != "loaded_models"}


def image_for(drafts: list[Draft], reading: Reading) -> Fields:
    """Empty if these launches, which share one image, name it themselves."""
    if "image" in drafts[0].data or "build" in drafts[0].data:
        return {}
    return stand_in_image([draft.data for draft in drafts], drafts[0].launch.importer, reading)


def drafted(launch: FoundLaunch, reading: Reading) -> Draft:
    importer, engine = launch.importer, launch.importer.engine
    image = own_image(launch, reading)
    may_be_fork = "image" in image and engine.official_image not in image["image"]
    arguments = read_arguments(launch, may_be_fork, reading)
    flags, env = arguments.flags, arguments.env

    # Each of these steps takes the flags and variables that it understands out of the two.
    files = Files(launch, reading)
    located = files.take_fields(flags)
    given_flags, given_env = dict(flags), dict(env)
    around = surroundings(launch, str(flags.get("port", "")), reading)
    data: Fields = {"name": _name(launch), "engine": engine.name, "require_api_key": arguments.needs_key or None}
    data |= take_address(flags, launch, reading)
    data |= importer.take_fields(flags, env, located, reading.note)
    located |= files.take_drafter(flags)
    mounts = files.mounts(arguments, str(located.get("model")))
    data |= engine.dialect.fold(flags) | located
    if not data.get("model"):
        raise no_model(launch, given_flags, reading)

    data["flags"] = {name: value for name, value in data["flags"].items() if value is not None}
    if launch.names:
        data["served_names"] = _served_names(launch, data)
    data |= {"extra_args": arguments.extra, "env": env, "pass_env": arguments.pass_env}
    data |= {"labels": around.get("labels")} if data.get("cluster") else around
    maker, service = take_maker(launch, data, _image_name(image), reading)
    container = container_settings(service, env, importer, reading) if service else importer.host_container(data)
    if "ipc" not in container and "shm_size" not in container and (size := importer.shared_memory(data)):
        container["shm_size"] = size
        cause = f"The cards talk through shared memory, and can outgrow Docker's 64 MB, so the recipe has {size}."
        reading.note(cause, "container.shm_size sets it.", severity="info")
    if files.are_relabelled:
        container.setdefault("selinux", "relabel")
    if "image" in image:
        container["entrypoint"] = entrypoint(launch, image["image"])
    data["container"] = _filled(container | {"mounts": mounts})
    return Draft(launch, _filled(data | image | maker | launch.fields), given_flags, given_env, files.taken)


def finished(draft: Draft, image: Fields, reading: Reading) -> Fields:
    """The recipe on that image, with notes on where it differs from the launch."""
    importer, data = draft.launch.importer, draft.data | image
    data = merge(data, importer.kept_defaults(recipe_from_data(data, reading.source)))
    recipe = recipe_from_data(data, reading.source)
    if recipe.thinks is False:
        data["sampling"] = "engine"  # or the model card's preset would replace the launch's
        recipe = recipe_from_data(data, reading.source)
    note_too_old(recipe, reading)
    note_differences(draft.flags, draft.env, recipe, importer, reading)
    if not text_of((draft.launch.service or {}).get("restart")):
        reading.note("Docker will restart the stack until you stop it.", "Or set container.restart.", severity="info")
    return _readable(data, recipe)


def _served_names(launch: FoundLaunch, data: Fields) -> list[str]:
    own = [name for names in texts_of(data.get("served_names")) for name in names.split(",")]
    return list(dict.fromkeys([*launch.names, *own]))


def _image_name(image: Fields) -> str:
    return targets()[image["build"]].tag if "build" in image else str(image.get("image", ""))


def _name(launch: FoundLaunch) -> str | None:
    service = launch.service or {}
    name = pairs_of(service.get("labels")).get(STACK_LABEL) or text_of(service.get("container_name"))
    return as_stack_name(without_unknowns(name)) or None


def _filled(data: Fields) -> Fields:
    return {key: value for key, value in data.items() if value not in (None, [], {})}


def _readable(data: Fields, recipe: Recipe) -> Fields:
    """In the schema's order, with numbers written as numbers. Paths stay as they were written."""
    typed = recipe.model_dump(
        mode="json", exclude={*_PATH_FIELDS, "container", "health", "flags", "env"}, exclude_none=True
    )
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
