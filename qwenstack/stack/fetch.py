"""The third step of `up`: the images and the model. Nothing that runs is touched yet."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qwenstack.building.build import ensure_image
from qwenstack.compose import names
from qwenstack.compose.caches import kept_caches
from qwenstack.hub.commits import source_of, with_each_model
from qwenstack.hub.pull import fetch_model
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.images import image_id, pull_image
from qwenstack.stack.deployment import Deployment, images_of
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.plan import Plan
from qwenstack.stack.resolve import with_fetched
from qwenstack.state.brought import note, noted_at


def fetch(plan: Plan, host: DockerHost) -> Plan:
    """Get what the plan needs, and return it with the commit and the place of each model that had to be downloaded."""
    if plan.is_guest:
        return plan
    wanted = plan.wanted
    fetch_images(wanted, host)
    missing, report = {source_of(model) for model in plan.downloads}, host.progress.within("download")

    def stored(model: Recipe) -> Recipe:
        return fetch_model(model, host.daemon, report) if source_of(model) in missing else model

    wanted = replace(wanted, running=with_each_model(wanted.running, stored))
    if host.daemon.is_local:
        _make_cache_folders(wanted)
    return replace(plan, wanted=with_fetched(wanted, host))


def fetch_images(wanted: Deployment, host: DockerHost) -> None:
    recipe = wanted.running
    for image in images_of(wanted, host):
        before = image_id(host.daemon, image)
        if recipe.build and image == recipe.image:
            ensure_image(recipe, host.daemon, host.progress.within("image"))
        elif not before:
            host.progress.enter("image", f"pulling {image}")
            pull_image(host.daemon, image, host.progress.say)
        here = image_id(host.daemon, image)
        if here and (here != before or noted_at("images", host.daemon.key, here)):
            note("images", host.daemon.key, here)


def _make_cache_folders(wanted: Deployment) -> None:
    """Left to Docker, these would belong to root."""
    for cache in kept_caches(wanted.recipe):
        with suppress(OSError):
            Path(wanted.variables[names.CACHE_VARIABLE], cache.folder).mkdir(parents=True, exist_ok=True)
