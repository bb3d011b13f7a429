"""Health checks that end an engine which hangs. Docker never restarts a container for being unhealthy."""

import shlex

from ruamel.yaml.scalarstring import LiteralScalarString

from qwenstack.compose.document import literal
from qwenstack.engines import engine_for
from qwenstack.engines.values import Launch
from qwenstack.recipe.schema import Recipe

# The file outlives a restart, so it names the start that it is about.
_NOT_BEFORE_IT_SERVES = """\
start="$(cat /proc/sys/kernel/random/boot_id) $(cut -d' ' -f22 /proc/1/stat)"
if [ "$(cat /tmp/qwenstack-served 2>/dev/null)" != "$start" ]; then
  timeout {timeout} {health} || exit 1
  echo "$start" >/tmp/qwenstack-served
  exit 0
fi
"""
_AWAIT_PULSE = """\
end=$(($(date +%s) + {seconds}))
while left=$((end - $(date +%s))) && [ $left -gt 0 ]; do
  timeout $left "$@" && exit 0
  sleep 1
done
echo "qwenstack: the engine made no progress for {seconds} s, so its health check ends it" >/proc/1/fd/2
"""
# Under any other first process, these might not be the container's own.
_END_EVERY_PROCESS = "grep -qxE '(docker|podman)-init' /proc/1/comm && kill -9 -1\n"


def is_watched(recipe: Recipe, launch: Launch) -> bool:
    return bool(launch.health and recipe.health.hang_after)


def watch_seconds(recipe: Recipe) -> int:
    """The longest that one of these commands takes."""
    return recipe.health.hang_after + recipe.health.timeout


def compose_watchdog(recipe: Recipe, launch: Launch) -> list[str]:
    """A plain health check until the engine has served once. The restart policy brings back what it ends."""
    arming = _NOT_BEFORE_IT_SERVES.format(timeout=recipe.health.timeout, health=shlex.join(launch.health))
    return _command(arming + _AWAIT_PULSE.format(seconds=recipe.health.hang_after) + _END_EVERY_PROCESS, recipe, launch)


def liveness_command(recipe: Recipe, launch: Launch) -> list[str]:
    """Kubernetes waits for the start-up probe, and ends the container, by itself."""
    return _command(_AWAIT_PULSE.format(seconds=recipe.health.hang_after), recipe, launch)


def _command(script: str, recipe: Recipe, launch: Launch) -> list[str]:
    pulse = engine_for(recipe).pulse(recipe, launch) or launch.health
    words = map(literal, ["sh", "-c", script + "exit 1\n", "watchdog", *pulse])
    return [LiteralScalarString(word) if "\n" in word else word for word in words]
