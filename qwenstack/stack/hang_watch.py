"""Whether a running stack would really be restarted after a hang."""

from qwenstack.compose import names
from qwenstack.compose.health import WATCH_SCRIPT
from qwenstack.findings import Finding
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.inside import output_of
from qwenstack.runtime.stacks import Stack

# Its arguments are the probe's program and script.
_SAY_WHAT_LACKS = """
for program in "$1" cat cut grep $(grep -owhs -e curl -e sed "$2" | sort -u); do
  command -v "$program" >/dev/null || echo "its image lacks $program"
done
[ -w /tmp ] || echo "it cannot write to /tmp"
"""


def watch_gaps(daemon: Daemon, stack: Stack) -> list[Finding]:
    """Read from the container, since an override or an image can spoil what the recipe asked for."""
    if not (stack.is_running and stack.container_port):
        return []
    found = daemon.sdk.api.inspect_container(stack.container_id)
    config, host = found["Config"], found["HostConfig"]
    if WATCH_SCRIPT not in (test := (config.get("Healthcheck") or {}).get("Test") or []):
        cause = f"The health check of {stack.name} is not the one that watches for a hang."
        fix = "`up` writes it, unless health.hang_after is 0, container.restart is no, or an override replaces it."
        return [Finding("info", cause, fix, code="hang-unwatched")]
    if host["RestartPolicy"]["Name"] in {"", "no"} or not host.get("Init") or host.get("PidMode") == "host":
        gap = "an override has changed `restart`, `init` or `pid`"
    else:
        probe = test[test.index(WATCH_SCRIPT) + 2 :]
        lacks = output_of(daemon, stack, ["sh", "-c", _SAY_WHAT_LACKS, "sh", *probe])
        gap = "sh does not run in it" if lacks is None else " and ".join(lacks.splitlines())
    if not (gap := gap or config["Labels"].get(names.BLIND_SPOT_LABEL)):
        return []
    cause = f"{stack.name} would not be restarted after a hang, because {gap}."
    return [
        Finding(
            "warning", cause, "Change that, or turn the watch off: --set health.hang_after=0", code="hang-unwatched"
        )
    ]
