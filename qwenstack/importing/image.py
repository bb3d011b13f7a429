"""The image of an imported launch: its own, or a pinned one that knows its flags."""

import re
from typing import Any

from qwenstack.engines import engine_for, lint
from qwenstack.engines.backends import official_image
from qwenstack.engines.importer import Importer
from qwenstack.engines.needs import images_with, need_findings, needs_of, unmet
from qwenstack.engines.values import Fields
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.targets import targets
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import text_of
from qwenstack.importing.unknown import is_unknown
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.schema import Recipe

_VERSION_TROUBLE = {"flag-not-in-version", "unsupported-cache-type", "mtp-unsupported"}


def own_image(launch: FoundLaunch, reading: Reading) -> Fields:
    if (service := launch.service) is None:
        return _image_of_fork(launch, reading)
    image = text_of(service.get("image"))
    if is_unknown(image):
        reading.note_unknown(f"the image {image}", image)
        return {}
    if "build" in service and not _is_our_build(service["build"]):
        reading.note("The service's `build` was left out.", "Build the image yourself, and name it under `image`.")
    for target in targets().values():
        if target.repository and image == target.tag:
            return {"build": target.name}
    return {"image": image} if image else {}


def _image_of_fork(launch: FoundLaunch, reading: Reading) -> Fields:
    """For a program on the host whose folder or arguments show that it is a fork."""
    place = " ".join([launch.folder, *launch.program])
    version = launch.importer.engine.version_in(place)
    if version in targets():
        reading.note(f"The program lies in a folder of {version}, so the recipe builds that fork.", severity="info")
        return {"build": version}
    for fork in _foreign(launch.importer).get("fork", []):
        if sign := re.search(fork["signs"], " ".join([place, *launch.argv, ""])):
            reading.note(
                f"`{sign[0].strip()}` shows that this launch runs {fork['title']}, so the recipe has {fork['image']}.",
                "That tag moves. Pin it with `qwenstack lock`, or set `image` to your own build.",
                code="image-chosen",
            )
            return {"image": fork["image"]}
    return {}


def _foreign(importer: Importer) -> dict[str, Any]:
    found: dict[str, Any] = engine_data("foreign.toml").get(importer.engine.name, {})
    return found


def _is_our_build(build: object) -> bool:
    """As `render` writes it for a target's pinned source, which `build: TARGET` brings back."""
    pins = [target.repository.context() for target in targets().values() if target.repository]
    return isinstance(build, dict) and build.get("context") in pins


def entrypoint(launch: FoundLaunch, image: str) -> list[str]:
    """Needed where the launch named the program, unless the image is known to start it by itself."""
    if launch.service is None:
        fork = next(fork for fork in _foreign(launch.importer)["fork"] if fork["image"] == image)
        return list(fork["entrypoint"])
    starts_engine = launch.importer.starts_server(image) and not launch.is_wrapped
    return [] if starts_engine or any(map(is_unknown, launch.program)) else launch.program


def stand_in_image(models: list[Fields], importer: Importer, reading: Reading) -> Fields:
    """The usual image, unless it is too old for these models, or another knows more of their flags."""
    usual = official_image(importer.engine.name, "cuda") or importer.engine.official_image
    pinned = dict.fromkeys([usual, *images_with([], importer.engine, usual)])
    choices: list[Fields] = [*({"image": image} for image in pinned), *importer.other_images()]
    troubles: list[int] = []
    for choice in choices:
        troubles.append(sum(_trouble(data | choice, importer, reading) for data in models))
        if not troubles[-1]:
            break
    choice = choices[troubles.index(min(troubles))]
    ((key, value),) = choice.items()
    reading.note(
        f"No image was named, so the recipe has `{key}: {value}`.",
        "Change it if you ran another version or a fork.",
        severity="info",
        code="image-chosen",
    )
    for data in models:
        _note_foreign_values(data.get("flags", {}), importer, reading)
    return choice


def _trouble(data: Fields, importer: Importer, reading: Reading) -> int:
    # Unknown flags say nothing about the version, and looking for their nearest spelling is slow.
    flags = {
        name: value for name, value in data.get("flags", {}).items() if name in importer.engine.dialect.catalog.flags
    }
    recipe = recipe_from_data(data | {"flags": flags}, reading.source)
    of_flags = sum(10 if found.severity == "error" else 1 for found in lint(recipe) if found.code in _VERSION_TROUBLE)
    return of_flags + 100 * len(unmet(needs_of(recipe), recipe))


def note_too_old(recipe: Recipe, reading: Reading) -> None:
    """A launch's own image is kept. It may have been changed, so even one that is too old is only remarked on."""
    needs = needs_of(recipe)
    for found in need_findings(needs, recipe, images_with(needs, engine_for(recipe), recipe.image)):
        reading.note(found.cause, found.fix, code=found.code)


def _note_foreign_values(flags: Fields, importer: Importer, reading: Reading) -> None:
    for name, pattern in _foreign(importer).get("values", {}).items():
        if name in flags and not all(re.fullmatch(pattern, part) for part in str(flags[name]).split(",")):
            reading.note(
                f"No known {importer.engine.title} takes --{name} {flags[name]}, so the launch may have run a fork.",
                "Set `image` to that fork's, or change the value.",
                code="fork-value",
            )
