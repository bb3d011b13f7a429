"""The pod: the engine's container, and those that run before it."""

from typing import Any

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose import names
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.fetch import pinned_fetch_command
from qwenstack.compose.health import hang_probe
from qwenstack.compose.keys import has_key
from qwenstack.compose.kubernetes.lifecycle import DRAIN_SECONDS, draining, probes
from qwenstack.compose.kubernetes.objects import labels_of, literals, quantity, without_empty
from qwenstack.compose.kubernetes.storage import hub_weights, storage
from qwenstack.engines import engine_for, settings_for
from qwenstack.engines.values import HUB_CACHE, Launch
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

SECRET = "qwenstack"
_CHECK_KEY = f"""\
case $KEY in *[[:space:]]*) ;; *[!,\\"]*) exit ;; esac
echo "{API_KEY_VARIABLE} in the Secret {SECRET} is empty, or holds a space or a line break. Make it again."
exit 1
"""


def pod_spec(recipe: Recipe, launch: Launch, replicas: int) -> dict[str, Any]:
    volumes, mounts = storage(recipe, launch, replicas)
    spec = {
        "runtimeClassName": recipe.container.runtime,
        "enableServiceLinks": Noted(False, "The engine could take a Service's variables for its own settings."),
        "automountServiceAccountToken": Noted(False, "The engine has no use for the cluster's API."),
        "shareProcessNamespace": Noted(True, "Gives the pod an init process, which reaps what a probe leaves running."),
        "terminationGracePeriodSeconds": Noted(DRAIN_SECONDS, "For the answers that are running."),
        "topologySpreadConstraints": replicas > 1 and _spread(recipe),
        "initContainers": [*_key_check(recipe, launch), *_fetchers(recipe, mounts)],
        "containers": [_engine(recipe, launch, mounts, replicas)],
        "volumes": volumes,
    }
    return without_empty(spec)


def _spread(recipe: Recipe) -> Noted:
    over_nodes = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels_of(recipe)},
    }
    return Noted([over_nodes], "On different nodes, where there is room.")


def _engine(recipe: Recipe, launch: Launch, mounts: list[dict[str, Any]], replicas: int) -> dict[str, Any]:
    container = recipe.container
    resource = container.gpu_resource or recipe.gpu_maker.kubernetes_resource
    limits = without_empty({resource: _gpus(recipe), "memory": quantity(container.memory)})
    capabilities = [name.upper().removeprefix("CAP_") for name in container.capabilities]
    return without_empty(
        {
            "name": names.ENGINE_SERVICE,
            "image": recipe.image,
            "command": literals(container.entrypoint),
            "args": literals(launch.argv),
            "env": _variables(recipe, launch),
            "ports": [{"name": "http", "containerPort": launch.port}],
            "resources": limits and {"limits": limits},
            "securityContext": capabilities and {"capabilities": {"add": capabilities}},
            "volumeMounts": mounts,
            **probes(recipe, launch),
            "lifecycle": draining(launch, replicas),
        }
    )


def _key_check(recipe: Recipe, launch: Launch) -> list[dict[str, Any]]:
    may_lack_a_shell = recipe.server and not hang_probe(recipe, launch)
    if may_lack_a_shell or not has_key(recipe):
        return []
    check = {
        "name": Noted(names.KEY_SERVICE, "With an empty key, the engine would let everybody in."),
        "image": recipe.image,
        "command": ["sh", "-c", LiteralScalarString(literal(_CHECK_KEY))],
        "env": [_from_secret("KEY", API_KEY_VARIABLE, optional=False)],
    }
    return [check]


def _fetchers(recipe: Recipe, mounts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    commands = [literals(command) for command in map(pinned_fetch_command, hub_weights(recipe)) if command]
    note = f"{engine_for(recipe).title} cannot download a pinned revision by itself."
    return [
        {
            "name": Noted("fetch" if number == 1 else f"fetch-{number}", note),
            "image": recipe.image,
            "command": [*words[:2], LiteralScalarString(words[2]), *words[3:]],
            "env": [
                *({"name": name, "value": literal(value)} for name, value in recipe.env.items()),
                _from_secret("HF_TOKEN", "HF_TOKEN"),
            ],
            "volumeMounts": [mount for mount in mounts if mount["mountPath"] == HUB_CACHE],
        }
        for number, words in enumerate(commands, 1)
    ]


def _gpus(recipe: Recipe) -> int:
    """Kubernetes has no `all`, so this is as many as the recipe spreads the model over."""
    if recipe.container.gpus != "all":
        return len(recipe.container.gpus.split(",")) if recipe.uses_gpu else 0
    return max(recipe.container.gpu_count, settings_for(recipe).gpus_needed)


def _from_secret(variable: str, key: str, *, optional: bool = True) -> dict[str, Any]:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": SECRET, "key": key, "optional": optional}}}


def _variables(recipe: Recipe, launch: Launch) -> list[dict[str, Any]]:
    handed_on = [*recipe.pass_env, *(["HF_TOKEN"] if hub_weights(recipe) else [])]
    variables = {name: _from_secret(name, name) for name in handed_on}
    variables |= {name: {"name": name, "value": literal(value)} for name, value in launch.env.items()}
    if has_key(recipe):
        name = engine_for(recipe).key_variable_of(recipe)
        variables[name] = _from_secret(name, API_KEY_VARIABLE, optional=False)
    # A value of ours would hand the pod more GPUs than it was granted.
    return [variable for name, variable in variables.items() if name != recipe.gpu_maker.granted_variable]
