"""A recipe as Kubernetes objects: a Deployment, a Service, and what they need."""

from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose.configs import files_label
from qwenstack.compose.document import Noted, to_yaml
from qwenstack.compose.fetch import pinned_fetch_command
from qwenstack.compose.keys import guarded_launch, has_key
from qwenstack.compose.kubernetes.lifecycle import DRAIN_SECONDS, start_seconds
from qwenstack.compose.kubernetes.objects import labels_of, object_of, without_empty
from qwenstack.compose.kubernetes.pod import SECRET, pod_spec
from qwenstack.compose.kubernetes.storage import claims, hub_weights, refuse_unsafe_sharing, script_files
from qwenstack.engines import checked
from qwenstack.engines.values import Launch
from qwenstack.errors import InputError
from qwenstack.recipe.members import refuse_several
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

_MAKE_SECRET = (
    "printf %s $(openssl rand -hex 24) | "
    f"kubectl create secret generic {SECRET} --from-file={API_KEY_VARIABLE}=/dev/stdin"
)
MAX_REPLICAS = 1000


def render_kubernetes(recipe: Recipe, replicas: int = 1) -> str:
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
    manifests = [_deployment(recipe, launch, replicas), _service(recipe)]
    manifests += [_config_map(recipe, files)] if (files := script_files(recipe, launch)) else []
    manifests += claims(recipe, replicas)
    manifests += [_disruption_budget(recipe)] if replicas > 1 else []
    return "---\n".join(to_yaml(item, [] if index else header) for index, item in enumerate(manifests))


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
    if recipe.server and not all(map(pinned_fetch_command, hub_weights(recipe))):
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
    if replicas > 1:
        refuse_unsafe_sharing(recipe)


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


def _deployment(recipe: Recipe, launch: Launch, replicas: int) -> dict[str, Any]:
    metadata = {"labels": labels_of(recipe), "annotations": files_label(script_files(recipe, launch))}
    spec = {
        "replicas": replicas,
        "strategy": _strategy(replicas),
        "progressDeadlineSeconds": DRAIN_SECONDS + start_seconds(recipe),
        "selector": {"matchLabels": labels_of(recipe)},
        "template": {"metadata": without_empty(metadata), "spec": pod_spec(recipe, launch, replicas)},
    }
    return object_of(recipe, "apps/v1", "Deployment", spec=spec)


def _strategy(replicas: int) -> Noted:
    if replicas <= 1:
        return Noted({"type": "Recreate"}, "The new pod needs the GPU and the volume that the old one holds.")
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    return Noted(rolling, "One pod at a time, and the old one goes first, so that no spare GPU is needed.")


def _disruption_budget(recipe: Recipe) -> dict[str, Any]:
    spec = {
        "maxUnavailable": Noted(1, "Draining nodes takes one replica at a time."),
        "unhealthyPodEvictionPolicy": Noted("AlwaysAllow", "A broken one does not hold a drain up."),
        "selector": {"matchLabels": labels_of(recipe)},
    }
    return object_of(recipe, "policy/v1", "PodDisruptionBudget", spec=spec)


def _config_map(recipe: Recipe, files: dict[str, str]) -> dict[str, Any]:
    data = {PurePosixPath(path).name: LiteralScalarString(text) for path, text in files.items()}
    return object_of(recipe, "v1", "ConfigMap", data=data)


def _service(recipe: Recipe) -> dict[str, Any]:
    ports = [{"name": "http", "port": recipe.port, "targetPort": "http"}]
    return object_of(recipe, "v1", "Service", spec={"selector": labels_of(recipe), "ports": ports})
