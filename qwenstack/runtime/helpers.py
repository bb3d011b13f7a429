"""Makes sure that a throwaway container goes away, however the command that started it ends."""

import math
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from docker.errors import APIError

from qwenstack.compose.names import ROLE_LABEL
from qwenstack.runtime.daemon import Daemon

ONESHOT, FETCH = "oneshot", "fetch"
_SECONDS_LABEL = "io.qwenstack.seconds"
_GRACE_SECONDS = 600
# The pause lets Docker finish making a container that was asked for just before the end.
_WATCHDOG = 'read -r _ || { sleep 1; docker rm --force --volumes "$0"; }'


def oneshot_labels(seconds: float) -> dict[str, str]:
    return {ROLE_LABEL: ONESHOT, _SECONDS_LABEL: str(math.ceil(seconds))}


@contextmanager
def watched_name(daemon: Daemon) -> Iterator[str]:
    """A new name for a container, which is removed if this process dies before the block has run to its end.

    A killed process runs no `finally`, but its pipes close, and that wakes a shell outside its process group.
    """
    name, quiet = f"qwenstack-helper-{secrets.token_hex(8)}", subprocess.DEVNULL
    command, env = ["/bin/sh", "-c", _WATCHDOG, name], {**os.environ, **daemon.environment}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env, start_new_session=True
    ) as dog:
        yield name
        dog.communicate(b"\n")


def remove_abandoned(daemon: Daemon) -> None:
    """For when the watchdog died too, as in a power cut. A download that runs is left to finish."""
    for role in (ONESHOT, FETCH):
        for container in daemon.sdk.api.containers(all=True, filters={"label": f"{ROLE_LABEL}={role}"}):
            allowed = 0
            if container["State"] in {"running", "paused"}:
                if role == FETCH:
                    continue
                allowed = int(container["Labels"].get(_SECONDS_LABEL, 0))
            if time.time() - container["Created"] > allowed + _GRACE_SECONDS:
                with suppress(APIError):
                    daemon.sdk.api.remove_container(container["Id"], v=True, force=True)
