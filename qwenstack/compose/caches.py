"""Where an engine's compiled kernels, and a server's own data, outlive its container."""

import hashlib
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from qwenstack.engines import engine_for
from qwenstack.engines.values import image_repository
from qwenstack.recipe.schema import Recipe

# Not under ~/.cache/qwenstack: plain Compose creates the folders as root, which would lock the user out of that one.
KERNELS_FOLDER = "qwenstack-kernels"
DATA_FOLDER = "qwenstack-data"
_READABLE_LENGTH = 60


class KeptCache(NamedTuple):
    folder: str
    """Relative to the cache root of the host or the claim."""
    target: str


def kept_caches(recipe: Recipe) -> list[KeptCache]:
    """The engine's caches, less those that the recipe mounts itself."""
    replaced = {PurePosixPath(mount.target) for mount in recipe.container.mounts}
    root = f"{KERNELS_FOLDER}/{image_folder(recipe.image)}"
    caches = [_kept(root, target) for target in engine_for(recipe).caches]
    if recipe.server and recipe.server.data:
        # It may hold the model, so a newer tag and a race's trial must find it again.
        caches.append(_kept(f"{DATA_FOLDER}/{image_folder(image_repository(recipe.image))}", recipe.server.data))
    return [cache for cache in caches if PurePosixPath(cache.target) not in replaced]


def _kept(root: str, target: str) -> KeptCache:
    return KeptCache(f"{root}/{PurePosixPath(target).name.lstrip('.')}", target)


def image_folder(image: str) -> str:
    """One image's kernels may not suit another. The fingerprint tells apart the names that shorten alike."""
    name = re.sub(r"[^A-Za-z0-9.]+", "-", image.partition("@")[0].rpartition("/")[2])
    return f"{name[:_READABLE_LENGTH]}-{hashlib.sha256(image.encode()).hexdigest()[:8]}".lstrip(".-")
