"""The image of an imported launch: its own, or a pinned one that knows its flags."""

from qwenstack.engines import lint
from qwenstack.engines.importer import Importer
from qwenstack.engines.values import Fields
from qwenstack.facts.targets import targets
from qwenstack.importing.launches import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import text_of
from qwenstack.importing.unknown import is_unknown
from qwenstack.loading import load_recipe, recipe_from_data

_VERSION_TROUBLE = {"flag-not-in-version", "unsupported-cache-type", "mtp-unsupported"}


def own_image(launch: FoundLaunch, reading: Reading) -> Fields:
    service = launch.service or {}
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


def _is_our_build(build: object) -> bool:
    """As `render` writes it for a target's pinned source, which `build: TARGET` brings back."""
    pins = [target.repository.context() for target in targets().values() if target.repository]
    return isinstance(build, dict) and build.get("context") in pins


def entrypoint(launch: FoundLaunch, image: str) -> list[str]:
    """Needed where the launch named the program, unless the image is known to start it by itself."""
    starts_engine = launch.importer.starts_server(image) and not launch.is_wrapped
    return [] if starts_engine or any(map(is_unknown, launch.program)) else launch.program


def stand_in_image(data: Fields, importer: Importer, reading: Reading) -> Fields:
    choices: list[Fields] = [{"image": load_recipe(importer.pinned_by).image}, *importer.other_images()]

    def trouble(choice: Fields) -> int:
        # Unknown flags say nothing about the version, and looking for their nearest spelling is slow.
        flags = {
            name: value
            for name, value in data.get("flags", {}).items()
            if name in importer.engine.dialect.catalog.flags
        }
        findings = lint(recipe_from_data(data | choice | {"flags": flags}, reading.source))
        return sum(10 if found.severity == "error" else 1 for found in findings if found.code in _VERSION_TROUBLE)

    choice = min(choices, key=trouble)
    ((key, value),) = choice.items()
    reading.note(
        f"No image was named, so the recipe has `{key}: {value}`.",
        "Change it if you ran another version.",
        severity="info",
        code="image-chosen",
    )
    return choice
