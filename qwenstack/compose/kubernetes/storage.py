"""Where a pod keeps the model, its compiled kernels and its scripts."""

import math
from pathlib import PurePosixPath
from typing import Any

from qwenstack.compose.caches import kept_caches
from qwenstack.compose.document import Noted
from qwenstack.compose.fetch import own_cache, pinned_fetch_command
from qwenstack.compose.health import hang_probe
from qwenstack.compose.kubernetes.objects import name_of, object_of, quantity, without_empty
from qwenstack.engines import engine_for
from qwenstack.engines.values import HUB_CACHE, Launch
from qwenstack.errors import InputError
from qwenstack.facts.models.entries import entry_of
from qwenstack.facts.models.gguf_names import is_gguf
from qwenstack.recipe.members import with_companions
from qwenstack.recipe.schema import Mount, Recipe

_GPU_CLAIM_GIB, _CPU_CLAIM_GIB = 100, 10
_ROOM_BESIDE_WEIGHTS = 1.15


def hub_weights(recipe: Recipe) -> list[Recipe]:
    return [weights for weights in with_companions(recipe) if weights.model_is_on_hub]


def is_filled_by_pod(recipe: Recipe) -> bool:
    """Whether a first start downloads something."""
    return _has_data(recipe) or bool(hub_weights(recipe))


def refuse_unsafe_sharing(recipe: Recipe) -> None:
    """For several replicas. Our download takes a lock, and so does the library of engines that fetch revisions."""
    claim = recipe.container.claim
    if claim and _has_data(recipe):
        cause = f"The replicas would all write to this server's data in the claim {claim}."
        raise InputError(cause, "Leave container.claim out, so that each gets a volume of its own.")
    shared = own_cache(recipe) or claim
    if shared and not engine_for(recipe).fetches_revisions and not all(map(pinned_fetch_command, hub_weights(recipe))):
        raise InputError(
            f"The replicas would download into {shared} at once, and {engine_for(recipe).title} then damages the file.",
            "Pin the model with `qwenstack lock`. A pinned file is downloaded once, and checked.",
        )


def claims(recipe: Recipe, replicas: int) -> list[dict[str, Any]]:
    if replicas > 1 or recipe.container.claim or not _needs_claim(recipe):
        return []
    return [object_of(recipe, "v1", "PersistentVolumeClaim", spec=_claim_spec(recipe))]


def script_files(recipe: Recipe, launch: Launch) -> dict[str, str]:
    probe = hang_probe(recipe, launch)
    return {**launch.files, **(probe.files if probe else {})}


def storage(recipe: Recipe, launch: Launch, replicas: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The pod's volumes, and the engine's mounts of them."""
    shared_memory = without_empty({"medium": "Memory", "sizeLimit": quantity(recipe.container.shm_size)})
    volumes: list[dict[str, Any]] = [{"name": "shm", "emptyDir": shared_memory}]
    mounts: list[dict[str, Any]] = [{"name": "shm", "mountPath": "/dev/shm"}]
    if files := script_files(recipe, launch):
        volumes.append({"name": "files", "configMap": {"name": name_of(recipe)}})
        mounts += [{"name": "files", "mountPath": path, "subPath": PurePosixPath(path).name} for path in files]
    caches, is_claimed = kept_caches(recipe), _needs_claim(recipe) or recipe.container.claim
    if is_claimed:
        volumes.append({"name": "models", **_claimed(recipe, replicas)})
        mounts += [] if own_cache(recipe) else [{"name": "models", "mountPath": HUB_CACHE, "subPath": "huggingface"}]
    elif caches:
        volumes.append({"name": "kernels", "emptyDir": Noted({}, "Outlives a container's restart, but not the pod.")})
    store = "models" if is_claimed else "kernels"
    mounts += [{"name": store, "mountPath": cache.target, "subPath": cache.folder} for cache in caches]
    for number, mount in enumerate(launch.mounts):
        volumes.append({"name": f"host-{number}", "hostPath": {"path": mount.source, **_path_type(recipe, mount)}})
        mounts.append({"name": f"host-{number}", "mountPath": mount.target, "readOnly": mount.read_only})
    return volumes, mounts


def _has_data(recipe: Recipe) -> bool:
    return bool(recipe.server and recipe.server.data)


def _needs_claim(recipe: Recipe) -> bool:
    return _has_data(recipe) or (bool(hub_weights(recipe)) and not own_cache(recipe))


def _claimed(recipe: Recipe, replicas: int) -> dict[str, Any]:
    if recipe.container.claim or replicas <= 1:
        return {"persistentVolumeClaim": {"claimName": recipe.container.claim or name_of(recipe)}}
    note = "Most storage serves one node, so each pod downloads its own copy. container.claim names a shared one."
    return {"ephemeral": Noted({"volumeClaimTemplate": {"spec": _claim_spec(recipe)}}, note)}


def _claim_spec(recipe: Recipe) -> dict[str, Any]:
    needed = math.ceil(sum(map(_listed_bytes, hub_weights(recipe))) * _ROOM_BESIDE_WEIGHTS / 2**30)
    gib = max(needed, _GPU_CLAIM_GIB if recipe.uses_gpu else _CPU_CLAIM_GIB)
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": f"{gib}Gi"}}}


def _listed_bytes(weights: Recipe) -> int:
    """0 for a download that no catalog knows."""
    if not (entry := entry_of(weights.model)):
        return 0
    if checkpoint := entry.checkpoints.get(weights.model):
        return checkpoint.bytes
    listed, file = entry.gguf.get(weights.model), weights.model_file or ""
    return listed.size_of(file) if listed and file in listed.files else 0


def _path_type(recipe: Recipe, mount: Mount) -> dict[str, str]:
    """With a type, a missing path is an error and not a new empty folder. A recipe's own mounts could be either."""
    if mount in recipe.container.mounts:
        return {}
    is_folder = any(mount.source == each.model for each in with_companions(recipe)) and not is_gguf(mount.source)
    return {"type": "Directory" if is_folder else "File"}
