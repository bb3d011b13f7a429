"""Runs a download on a remote Docker host, in a container of the engine's image."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from docker.errors import APIError

from qwenstack.compose.names import ROLE_LABEL
from qwenstack.engines.values import HUB_CACHE
from qwenstack.errors import QwenstackError
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.helpers import FETCH, remove_abandoned

_LINES_OF_EVIDENCE = 5
_PROGRESS = "download: "


def run_fetch(
    daemon: Daemon, image: str, command: Sequence[str], folder: str, env: dict[str, str], report: Callable[[str], None]
) -> None:
    """If this process is killed, the container finishes the download and removes itself."""
    remove_abandoned(daemon)
    api, complaints = daemon.sdk.api, deque[str](maxlen=_LINES_OF_EVIDENCE)
    try:
        container = api.create_container(
            image,
            list(command[1:]),
            entrypoint=[command[0]],
            environment=env,
            labels={ROLE_LABEL: FETCH},
            healthcheck={"test": ["NONE"]},
            host_config=api.create_host_config(binds=[f"{folder}/hub:{HUB_CACHE}/hub:z"], auto_remove=True, init=True),
        )["Id"]
    except APIError as error:
        raise _failed(daemon, str(error.explanation)) from None
    finished = False
    try:
        output = api.attach(container, stream=True)
        api.start(container)
        for chunk in output:
            for line in chunk.decode(errors="replace").splitlines():
                # The container is gone as soon as it ends, so its last line stands in for an exit code.
                finished = line == "done"
                if line.startswith(_PROGRESS):
                    report(line.removeprefix(_PROGRESS))
                elif not finished:
                    complaints.append(line)
    except APIError as error:
        complaints.append(str(error.explanation))
    finally:
        with suppress(APIError):
            api.remove_container(container, force=True)
    if not finished:
        raise _failed(daemon, "\n".join(complaints))


def _failed(daemon: Daemon, evidence: str) -> QwenstackError:
    return QwenstackError(
        f"The download on {daemon.host_name} failed.",
        "Check that host's network and free disk space, then try again; it goes on where it stopped.",
        evidence=evidence,
        code="download-failed",
    )
