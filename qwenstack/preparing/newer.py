"""What is newer than a stack's engine and model."""

import re

from qwenstack.engines import engine_for
from qwenstack.engines.backends import official_image
from qwenstack.engines.needs import is_alike
from qwenstack.engines.values import image_repository
from qwenstack.errors import QwenstackError
from qwenstack.facts.catalogs import added_catalogs
from qwenstack.facts.host import Host
from qwenstack.facts.models.entries import entry_of
from qwenstack.findings import errors_in
from qwenstack.hub.commits import at_commit, hub_models, source_of, with_each_model
from qwenstack.hub.lookup import models_for
from qwenstack.loading import load_recipe, with_changes
from qwenstack.preparing.preflight import image_findings
from qwenstack.progress import Report
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.locations import is_commit
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.sizing.choose import choose


def known_good_images(recipe: Recipe) -> set[str]:
    """The published images that a catalog names for this recipe's engine and back end."""

    def kind(other: Recipe) -> tuple[str, str | None]:
        return other.engine, other.gpu_backend.name if other.uses_gpu else None

    images = {
        other.image for other in map(load_recipe, named_recipes()) if kind(other) == kind(recipe) and not other.build
    }
    images |= {image for catalog in added_catalogs() for image in catalog.images if is_alike(image, recipe.image)}
    if recipe.uses_gpu and (official := official_image(recipe.engine, recipe.gpu_backend.name)):
        images.add(official)
    return images


def newer_image(recipe: Recipe, host: Host, daemon: Daemon | None) -> str | None:
    """The newest known-good image from the same repository that this host can run, if it is newer than the recipe's."""
    version_in = engine_for(recipe).version_in

    def version(image: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version_in(image) or "")]

    if recipe.build or not version(recipe.image):
        return None
    newer = [
        image
        for image in known_good_images(recipe)
        if image_repository(image) == image_repository(recipe.image) and version(image) > version(recipe.image)
        if not errors_in(image_findings(with_changes(recipe, {"image": image}), host, daemon))
    ]
    return max(sorted(newer), key=version, default=None)


def at_newest_commits(asked: Recipe, current: Recipe, report: Report) -> Recipe:
    """Tie each model that follows a branch to that branch's newest commit. The others stay at the `current` one."""
    from qwenstack.hub import api as hub

    kept = dict(zip(map(source_of, hub_models(asked)), hub_models(current), strict=True))

    def newest(model: Recipe) -> Recipe:
        if is_commit(model.revision):
            report(f"{model.model} stays at the commit that its recipe or its lock names.")
            return model
        try:
            return at_commit(model, *hub.patiently(lambda: hub.resolve(model), report))
        except QwenstackError as error:
            report(f"warning: {model.model} stays at its commit. {error.cause}\n  fix: {error.findings[0].fix}")
            return kept[source_of(model)]

    return with_each_model(asked, newest)


def better_model(recipe: Recipe, host: Host) -> str | None:
    """Describe the model that `init` would pick for this host, if it scores higher than the recipe's."""
    entry = entry_of(recipe.model)
    options = choose(host, models_for(host, ask_hub=False)).options
    if not (entry and options):
        return None
    best = options[0]
    own = next((score for score in entry.scores.values() if score.benchmark == best.score.benchmark), None)
    if own is None or best.score.value <= own.value:
        return None
    scores = f"{best.score.value:g} on {own.benchmark}, against {own.value:g} for {entry.title}"
    return f"{best.entry.title} fits this host, and is reported to score {scores}."
