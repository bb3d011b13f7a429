"""The engines' images: a recipe's own where it is here or a registry answers, and otherwise one that is built."""

import os
import shlex
from functools import cache

from qwenstack.facts.targets import target_named
from tests.rig import cli
from tests.rig.need import Unavailable
from tests.rig.tools import call

BUILD_SECONDS = 4 * 3600


def is_here(image: str) -> bool:
    return bool(call("docker", "images", "--quiet", image).strip())


def published(image: str) -> str:
    if not is_here(image):
        call("docker", "pull", image, timeout=BUILD_SECONDS)
    return image


def built(target: str) -> str:
    """`BUILD_TURBOQUANT` and its like hold more options for the build, such as a source or a base on a mirror."""
    if not is_here(tag := target_named(target).tag):
        options = shlex.split(os.environ.get(f"BUILD_{target.upper()}", ""))
        done = cli.run("build", target, *options, timeout=BUILD_SECONDS)
        assert done.returncode == 0, done.stderr
    return tag


@cache
def llama_image_for(image: str) -> str:
    try:
        return published(image)
    except Unavailable:
        return built("llamacpp")
