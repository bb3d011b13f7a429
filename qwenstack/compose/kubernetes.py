"""A recipe as Kubernetes objects: a Deployment, a Service, and a claim for the model."""

import hashlib
import math
import re
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose import names
from qwenstack.compose.caches import kept_caches
from qwenstack.compose.configs import files_label
from qwenstack.compose.document import Noted, literal, to_yaml
from qwenstack.compose.fetch import own_cache, pinned_fetch_command
from qwenstack.compose.health import hang_probe
from qwenstack.compose.keys import guarded_launch, has_key
from qwenstack.engines import checked, engine_for, settings_for
from qwenstack.engines.hangs import PROBE_SECONDS
from qwenstack.engines.values import HUB_CACHE, Launch
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import is_gguf
from qwenstack.recipe.members import refuse_several
from qwenstack.recipe.schema import Mount, Recipe
from qwenstack.redaction import API_KEY_VARIABLE

SECRET = "qwenstack"
_MAKE_SECRET = (
    "printf %s $(openssl rand -hex 24) | "
    f"kubectl create secret generic {SECRET} --from-file={API_KEY_VARIABLE}=/dev/stdin"
)
MAX_REPLICAS = 1000
_LONGEST_NAME = 63
_PROBE_SECONDS = 5


def render_kubernetes(recipe: Recipe, replicas: int = 1) -> str:
    """The manifests' text. Kubernetes expands `$(NAME)` in arguments and variables, and reads `$$` as Compose does."""
    warnings = [f"{finding.cause} {finding.fix}" for finding in checked(recipe) if finding.severity == "warning"]
    if has_key(recipe):  # replicas must share one key, so none is made
        recipe = recipe.model_copy(update={"require_api_key": True})
    launch = guarded_launch(recipe)
    _refuse_what_cannot_work(recipe, launch, replicas)
    header = [
        f"{recipe.name}: {recipe.description}" if recipe.description else recipe.name,
        "Written by `qwenstack render --format kubernetes`. Start it with: kubectl apply -f FILE",
        f"{API_KEY_VARIABLE} and HF_TOKEN are read from the Secret `{SECRET}`.",
        *(["The pod waits for its key. To make one:", _MAKE_SECRET] if has_key(recipe) else []),
        *(f"Warning: {warning}" for warning in [*warnings, *_left_to_the_user(recipe)]),
    ]
    objects = [_deployment(recipe, launch, replicas), _service(recipe)]
    objects += [_config_map(recipe, files)] if (files := _files(recipe, launch)) else []
    objects += [_claim(recipe, replicas)] if _needs_claim(recipe) else []
    return "---\n".join(to_yaml(item, [] if index else header) for index, item in enumerate(objects))


def _refuse_what_cannot_work(recipe: Recipe, launch: Launch, replicas: int) -> None:
    if not 0 <= replicas <= MAX_REPLICAS:
        raise InputError(f"{replicas} replicas is outside 0 to {MAX_REPLICAS}.", "Choose a number in that range.")
    if recipe.cluster:
        raise InputError("A Deployment cannot spread one model over machines.", "Render a Compose file for each node.")
    cause = "A pod's probes would see their router alone, and call it ready whatever the models do."
    refuse_several(recipe, cause, "Render one Deployment for each model; --set more_models=null gives the first.")
    if recipe.server and has_key(recipe) and not recipe.server.key_variable:
        cause = "This server takes no API key, and the proxy that asks for one exists for Compose only."
        raise InputError(cause, "Set server.key_variable, or guard it yourself and set require_api_key to false.")
    if recipe.server and recipe.model_is_on_hub and not pinned_fetch_command(recipe):
        fix = "Name a path on the node, lock a GGUF file, or let the server download it and leave {model} out."
        raise InputError("Nothing in the pod would download this server's model.", fix)
    if recipe.addons:
        raise InputError("Add-ons exist for Compose only.", "Leave --with out, and use the cluster's own services.")
    if recipe.image.startswith("sha256:"):
        raise InputError(
            "The image is named by its local id, which no node can pull.",
            "Push it to a registry, and name it with --set image=REGISTRY/NAME:TAG",
        )
    for mount in launch.mounts:
        if mount.source.startswith("~"):
            raise InputError(f"{mount.source} has no meaning on a node.", "Give the absolute path that it has there.")


def _left_to_the_user(recipe: Recipe) -> list[str]:
    notes = {
        f"{recipe.image} is built locally. Push it to a registry, and render with --set image=NAME.": recipe.build,
        "container.selinux is left out; label hostPath files on the node yourself.": recipe.container.selinux,
        "labels, networks and compose_override are left out; they are for Compose.": (
            recipe.labels or recipe.networks or recipe.compose_override
        ),
        "A pod cannot set ulimits; it has those of the node's container runtime.": recipe.container.ulimits,
        "container.devices is left out; in Kubernetes, device plugins grant devices.": recipe.container.devices,
        recipe.gpu_maker.kubernetes_note: recipe.uses_gpu and not recipe.container.gpu_resource,
    }
    return [note for note, applies in notes.items() if note and applies]


def _name(recipe: Recipe) -> str:
    """A DNS label. One that had to be changed gets a fingerprint, so that two stacks never share it."""
    name = names.project_name(recipe.name)
    if len(name) <= _LONGEST_NAME and re.fullmatch(r"[a-z0-9-]*[a-z0-9]", name):
        return name
    return f"{name.replace('_', '-')[: _LONGEST_NAME - 7]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _labels(recipe: Recipe) -> dict[str, str]:
    return {"app.kubernetes.io/name": "qwenstack", "app.kubernetes.io/instance": _name(recipe)}


def _object(recipe: Recipe, api_version: str, kind: str, content: dict[str, Any], key: str = "spec") -> dict[str, Any]:
    metadata = {"name": _name(recipe), "labels": _labels(recipe)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, key: content}


def _without_empty(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value}


def _deployment(recipe: Recipe, launch: Launch, replicas: int) -> dict[str, Any]:
    volumes, mounts = _storage(recipe, launch)
    pod = {
        "runtimeClassName": recipe.container.runtime,
        "enableServiceLinks": Noted(False, "The engine could take a Service's variables for its own settings."),
        "automountServiceAccountToken": Noted(False, "The engine has no use for the cluster's API."),
        "shareProcessNamespace": Noted(True, "Gives the pod an init process, which reaps what a probe leaves running."),
        "initContainers": _fetchers(recipe, mounts),
        "containers": [_engine(recipe, launch, mounts)],
        "volumes": volumes,
    }
    metadata = {"labels": _labels(recipe), "annotations": files_label(_files(recipe, launch))}
    spec = {
        "replicas": replicas,
        "strategy": Noted({"type": "Recreate"}, "A rolling update would wait for a GPU that the old pod holds."),
        "progressDeadlineSeconds": _start_seconds(recipe),
        "selector": {"matchLabels": _labels(recipe)},
        "template": {"metadata": _without_empty(metadata), "spec": _without_empty(pod)},
    }
    return _object(recipe, "apps/v1", "Deployment", spec)


def _engine(recipe: Recipe, launch: Launch, mounts: list[dict[str, Any]]) -> dict[str, Any]:
    health, container = recipe.health, recipe.container
    ask: dict[str, Any] = {"httpGet": {"path": launch.health_path, "port": "http"}}
    if recipe.server:  # its path may want the key, which only a command in the pod can send
        ask = {"exec": {"command": [literal(word) for word in launch.health]}}
    probe = ask | {"timeoutSeconds": health.timeout}
    often = probe | {"periodSeconds": _PROBE_SECONDS}
    liveness = probe | {"failureThreshold": health.retries}
    if watch := hang_probe(recipe, launch):
        liveness = {
            "exec": {"command": [literal(word) for word in watch.command]},
            "timeoutSeconds": max(health.timeout, PROBE_SECONDS),
            "failureThreshold": math.ceil(health.hang_after / health.interval) + 1,
        }
    resource = container.gpu_resource or recipe.gpu_maker.kubernetes_resource
    limits = _without_empty({resource: _gpus(recipe), "memory": _quantity(container.memory)})
    capabilities = [name.upper().removeprefix("CAP_") for name in container.capabilities]
    return _without_empty(
        {
            "name": names.ENGINE_SERVICE,
            "image": recipe.image,
            "command": [literal(word) for word in container.entrypoint],
            "args": [literal(word) for word in launch.argv],
            "env": _variables(recipe, launch),
            "ports": [{"name": "http", "containerPort": launch.port}],
            "resources": limits and {"limits": limits},
            "securityContext": capabilities and {"capabilities": {"add": capabilities}},
            "volumeMounts": mounts,
            "startupProbe": Noted(
                often | {"failureThreshold": math.ceil(_start_seconds(recipe) / _PROBE_SECONDS)},
                "The first start downloads and loads the model.",
            ),
            "readinessProbe": often,
            "livenessProbe": liveness | {"periodSeconds": health.interval},
        }
    )


def _fetchers(recipe: Recipe, mounts: list[dict[str, Any]]) -> Noted | None:
    if not (command := pinned_fetch_command(recipe)):
        return None
    words = [literal(word) for word in command]
    fetcher = {
        "name": "fetch",
        "image": recipe.image,
        "command": [*words[:2], LiteralScalarString(words[2]), *words[3:]],
        "env": [
            *({"name": name, "value": literal(value)} for name, value in recipe.env.items()),
            _from_secret("HF_TOKEN", "HF_TOKEN"),
        ],
        "volumeMounts": [mount for mount in mounts if mount["mountPath"] == HUB_CACHE],
    }
    return Noted([fetcher], f"{engine_for(recipe).title} cannot download a pinned revision by itself.")


def _start_seconds(recipe: Recipe) -> int:
    """As long as Docker would wait before it called the container unhealthy."""
    return recipe.health.start_period + recipe.health.interval * recipe.health.retries


def _gpus(recipe: Recipe) -> int:
    """Kubernetes has no `all`, so this is as many as the recipe spreads the model over."""
    if recipe.container.gpus != "all":
        return len(recipe.container.gpus.split(",")) if recipe.uses_gpu else 0
    return max(recipe.container.gpu_count, settings_for(recipe).gpus_needed)


def _quantity(size: str | None) -> str | None:
    """Docker's `100g` counts in 1024s, which Kubernetes writes `100Gi`."""
    return size and re.sub(r"[kmgt]", lambda unit: f"{unit[0].upper()}i", size.removesuffix("b"))


def _from_secret(variable: str, key: str, *, optional: bool = True) -> dict[str, Any]:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": SECRET, "key": key, "optional": optional}}}


def _variables(recipe: Recipe, launch: Launch) -> list[dict[str, Any]]:
    handed_on = [*recipe.pass_env, *(["HF_TOKEN"] if recipe.model_is_on_hub else [])]
    variables = {name: _from_secret(name, name) for name in handed_on}
    variables |= {name: {"name": name, "value": literal(value)} for name, value in launch.env.items()}
    if has_key(recipe):
        name = engine_for(recipe).key_variable_of(recipe)
        variables[name] = _from_secret(name, API_KEY_VARIABLE, optional=False)
    # A value of ours would hand the pod more GPUs than it was granted.
    return [variable for name, variable in variables.items() if name != recipe.gpu_maker.granted_variable]


def _needs_claim(recipe: Recipe) -> bool:
    return bool(recipe.server and recipe.server.data) or (recipe.model_is_on_hub and not own_cache(recipe))


def _storage(recipe: Recipe, launch: Launch) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The pod's volumes, and the engine's mounts of them."""
    shared_memory = _without_empty({"medium": "Memory", "sizeLimit": _quantity(recipe.container.shm_size)})
    volumes: list[dict[str, Any]] = [{"name": "shm", "emptyDir": shared_memory}]
    mounts: list[dict[str, Any]] = [{"name": "shm", "mountPath": "/dev/shm"}]
    if files := _files(recipe, launch):
        volumes.append({"name": "files", "configMap": {"name": _name(recipe)}})
        mounts += [{"name": "files", "mountPath": path, "subPath": PurePosixPath(path).name} for path in files]
    caches = kept_caches(recipe)
    if _needs_claim(recipe):
        volumes.append({"name": "models", "persistentVolumeClaim": {"claimName": _name(recipe)}})
        mounts.append({"name": "models", "mountPath": HUB_CACHE, "subPath": "huggingface"})
    elif caches:
        volumes.append({"name": "kernels", "emptyDir": Noted({}, "Outlives a container's restart, but not the pod.")})
    store = "models" if _needs_claim(recipe) else "kernels"
    mounts += [{"name": store, "mountPath": cache.target, "subPath": cache.folder} for cache in caches]
    for number, mount in enumerate(launch.mounts):
        volumes.append({"name": f"host-{number}", "hostPath": {"path": mount.source, **_path_type(recipe, mount)}})
        mounts.append({"name": f"host-{number}", "mountPath": mount.target, "readOnly": mount.read_only})
    return volumes, mounts


def _path_type(recipe: Recipe, mount: Mount) -> dict[str, str]:
    """With a type, a missing path is an error and not a new empty folder. A recipe's own mounts could be either."""
    if mount in recipe.container.mounts:
        return {}
    return {"type": "Directory" if mount.source == recipe.model and not is_gguf(mount.source) else "File"}


def _files(recipe: Recipe, launch: Launch) -> dict[str, str]:
    probe = hang_probe(recipe, launch)
    return {**launch.files, **(probe.files if probe else {})}


def _config_map(recipe: Recipe, files: dict[str, str]) -> dict[str, Any]:
    data = {PurePosixPath(path).name: LiteralScalarString(text) for path, text in files.items()}
    return _object(recipe, "v1", "ConfigMap", data, "data")


def _service(recipe: Recipe) -> dict[str, Any]:
    ports = [{"name": "http", "port": recipe.port, "targetPort": "http"}]
    return _object(recipe, "v1", "Service", {"selector": _labels(recipe), "ports": ports})


def _claim(recipe: Recipe, replicas: int) -> dict[str, Any]:
    mode = Noted(["ReadWriteMany"], "The replicas share one copy.") if replicas > 1 else ["ReadWriteOnce"]
    spec = {"accessModes": mode, "resources": {"requests": {"storage": "100Gi" if recipe.uses_gpu else "10Gi"}}}
    return _object(recipe, "v1", "PersistentVolumeClaim", spec)
