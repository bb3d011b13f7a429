"""What a recipe needs of its engine's version, and the published images that have it."""

from collections.abc import Iterator, Sequence

from qwenstack.engines import engine_for
from qwenstack.engines.base import Engine
from qwenstack.engines.plan import ModelSource
from qwenstack.engines.support import VersionSpan, support_of
from qwenstack.engines.values import image_repository, version_number
from qwenstack.errors import QwenstackError
from qwenstack.facts.catalogs import added_catalogs
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.makers import backend_in
from qwenstack.facts.models.architectures import UnknownArchitecture
from qwenstack.facts.models.entries import entry_like
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

ENGINE_TOO_OLD = "engine-too-old"


def needs_of(recipe: Recipe, models: ModelSource | None = None) -> list[VersionSpan]:
    """The model's architecture and the recipe's parsers. Where its files cannot be read, the model's name decides."""
    engine = engine_for(recipe)
    if (support := support_of(engine)) is None:
        return []
    model_type, declared = _architecture(recipe, models)
    if recipe.flags.keys() & engine.rules.architecture_flags:
        model_type, declared = "", ()
    needs = [support.of_declared(declared) if declared else support.of_model_type(model_type)]
    needs += [support.named(flag, str(recipe.flags.get(flag))) for flag in support.flags]
    return [need for need in needs if need]


def _architecture(recipe: Recipe, models: ModelSource | None) -> tuple[str, Sequence[str]]:
    try:
        if models:
            shape = models.of(recipe).shape
            return shape.architecture, shape.declared
    except UnknownArchitecture as error:
        return error.architecture, error.declared
    except QwenstackError:
        pass  # whoever sizes the model says what is wrong with it
    entry = entry_like(f"{recipe.model} {recipe.model_file or ''}")
    return entry.architecture if entry else "", ()


def packaged_images(engine: Engine) -> list[str]:
    facts = engine_data("images.toml").get(engine.name, {})
    return [*facts.get("official", {}).values(), *facts.get("known", [])]


def is_alike(image: str, other: str) -> bool:
    """Whether the two are built for the same hardware, by their names."""
    kinds = {("-cpu:" in each, backend_in(each), "-cuda13" in each) for each in (image, other)}
    return len(kinds) == 1


def known_images(engine: Engine) -> list[str]:
    """The published images that qwenstack takes for a model that needs them, oldest first."""
    own = {image_repository(image) for image in packaged_images(engine)}
    added = (image for catalog in added_catalogs() for image in catalog.images if image_repository(image) in own)
    images = {*packaged_images(engine), *(image for image in added if engine.version_in(image))}
    return sorted(images, key=lambda image: (version_number(engine.version_in(image) or ""), image))


def images_with(needs: Sequence[VersionSpan], engine: Engine, like: str) -> list[str]:
    """The known images that surely have all this, and run on the same hardware as `like`."""
    return [
        image
        for image in known_images(engine)
        if is_alike(image, like) and all(need.holds(engine.version_in(image) or "") == "yes" for need in needs)
    ]


def unmet(needs: Sequence[VersionSpan], recipe: Recipe) -> list[VersionSpan]:
    """Those that the recipe's image is not known to have. An image that does not tell its version may have any."""
    version = _version_of(recipe)
    return [need for need in needs if version and need.holds(version) != "yes"]


def need_findings(needs: Sequence[VersionSpan], recipe: Recipe, cures: Sequence[str]) -> Iterator[Finding]:
    """An error only where the image is the engine's own and cannot work. `cures` are images that can, best first."""
    engine, version = engine_for(recipe), _version_of(recipe)
    is_own = (engine.official_image in recipe.image or recipe.build) and engine.settings(recipe).version.certain
    for need in unmet(needs, recipe):
        lacks = need.holds(version) == "no"
        if not (lacks or need.first):
            continue  # it is newer than all that was read, so nothing speaks against it
        # An engine may still load an architecture that it does not list, and a recipe's author may know that it does.
        is_sure = lacks and is_own and (need.first or recipe.picked_for)
        cause = f"{recipe.name} needs {need.name}, which {recipe.image} {'lacks' if lacks else 'may lack'}."
        fix = f"--set image={cures[0]}" if cures else "Choose another model, or name an image that has it: --set image="
        yield Finding("error" if is_sure else "warning", f"{cause} {since(need, engine)}", fix, code=ENGINE_TOO_OLD)


def since(need: VersionSpan, engine: Engine) -> str:
    """Says which versions have it."""
    if need.first is None:
        return f"No {engine.title} up to {need.lacking_until} has it."
    return f"{engine.title} {need.first} has it" + (f", and {need.dropped_by} no longer." if need.dropped_by else ".")


def _version_of(recipe: Recipe) -> str:
    engine = engine_for(recipe)
    support = support_of(engine)
    version = engine.rules.release_of(recipe.engine_version or engine.version_in(recipe.image) or "").rstrip("?")
    return version if support and support.can_place(version) else ""
