"""When a pod's engine gets requests, when it is restarted, and how it ends."""

import math
from typing import Any

from qwenstack.compose.document import Noted
from qwenstack.compose.health import hang_probe
from qwenstack.compose.kubernetes.objects import literals
from qwenstack.compose.kubernetes.storage import is_filled_by_pod
from qwenstack.engines.hangs import PROBE_SECONDS
from qwenstack.engines.values import Launch
from qwenstack.recipe.schema import Recipe

DRAIN_SECONDS = 300
"""How long a pod that must go may take to finish its answers."""

_DOWNLOAD_SECONDS = 3 * 3600  # 100 GB at 75 Mbit/s
_PERIOD_SECONDS = 5
_ROUTING_SECONDS = 5  # until every node has taken a pod out of its Service
_STALL_SECONDS = 60
_STALLED = "/tmp/qwenstack-stalled"


def start_seconds(recipe: Recipe) -> int:
    """Docker only calls a slow start unhealthy. A kubelet ends it, so a download gets time of its own."""
    download = _DOWNLOAD_SECONDS if is_filled_by_pod(recipe) else 0
    return download + recipe.health.start_period + recipe.health.interval * recipe.health.retries


def probes(recipe: Recipe, launch: Launch) -> dict[str, Any]:
    health = recipe.health
    ask: dict[str, Any] = {"httpGet": {"path": launch.health_path, "port": "http"}}
    if recipe.server:  # its path may want the key, which only a command in the pod can send
        ask = _running(*launch.health)
    ask |= {"timeoutSeconds": health.timeout}
    often = {"periodSeconds": _PERIOD_SECONDS}
    readiness: dict[str, Any] | Noted = ask | often
    liveness = ask | {"failureThreshold": health.retries}
    if watch := hang_probe(recipe, launch):
        marking = f'if "$@"; then rm -f {_STALLED}; else touch {_STALLED}; exit 1; fi'
        liveness = _running("sh", "-c", marking, "probe", *watch.command) | {
            "timeoutSeconds": max(health.timeout, PROBE_SECONDS),
            "failureThreshold": math.ceil(health.hang_after / health.interval) + 1,
        }
        patience = {"timeoutSeconds": health.timeout, **_failing_for(min(_STALL_SECONDS, health.hang_after / 4))}
        note = "A hung engine still answers /health, so this follows the liveness probe, with less patience."
        readiness = Noted(_running("test", "!", "-e", _STALLED) | often | patience, note)
    starting = ask | often | _failing_for(start_seconds(recipe))
    no_drain = {"terminationGracePeriodSeconds": Noted(5, "A hung engine finishes no answer.")}
    return {
        "startupProbe": Noted(starting, "The first start downloads and loads the model."),
        "readinessProbe": readiness,
        "livenessProbe": liveness | {"periodSeconds": health.interval} | no_drain,
    }


def draining(launch: Launch, replicas: int) -> Noted:
    """A hook's command is not expanded, so it holds no dollar sign. 01 is an established connection."""
    script = f"while grep -qs ':{launch.port:04X} [0-9A-F:]* 01 ' /proc/net/tcp*; do sleep 1; done"
    if replicas > 1:
        script = f"sleep {_ROUTING_SECONDS}; {script}"
    hook = {"preStop": {"exec": {"command": ["sh", "-c", script]}}}
    return Noted(hook, "The signal to stop cuts running answers, so it waits until the last client has left.")


def _running(*command: str) -> dict[str, Any]:
    return {"exec": {"command": literals(command)}}


def _failing_for(seconds: float) -> dict[str, int]:
    return {"failureThreshold": math.ceil(seconds / _PERIOD_SECONDS)}
