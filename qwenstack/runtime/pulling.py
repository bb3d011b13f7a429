"""Fetches images."""

import time
from collections.abc import Callable

from docker.errors import APIError, DockerException, NotFound

from qwenstack.errors import QwenstackError
from qwenstack.runtime.daemon import Daemon

_REPORT_SECONDS = 5


def image_id(daemon: Daemon, image: str) -> str | None:
    try:
        return str(daemon.sdk.images.get(image).id)
    except NotFound:
        return None
    except APIError as error:
        raise _unavailable(image, str(error.explanation)) from None


def pull_image(daemon: Daemon, image: str, report: Callable[[str], None]) -> None:
    layers: dict[str, tuple[int, int]] = {}
    reported = time.monotonic()
    try:
        for event in daemon.sdk.api.pull(image, stream=True, decode=True):
            if "error" in event:
                raise _unavailable(image, event["error"])
            detail = event.get("progressDetail") or {}
            if event.get("status") == "Downloading" and detail.get("total"):
                layers[event["id"]] = (detail.get("current", 0), detail["total"])
            if layers and time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                done, total = (sum(sizes) / 1e9 for sizes in zip(*layers.values(), strict=True))
                report(f"{done:.2f} of {total:.2f} GB")
    except DockerException as error:
        raise _unavailable(image, str(getattr(error, "explanation", error))) from None


def _unavailable(image: str, reason: str) -> QwenstackError:
    if "no space left" in reason:
        fix = "Free disk space where Docker keeps its data; `docker system df` shows what takes it."
    else:
        fix = "Check its name, the network and `docker login`, or name a mirror's copy: --set image=IMAGE"
    cause = f"The image {image} is not on this Docker host and cannot be pulled."
    return QwenstackError(cause, fix, evidence=reason, code="image-missing")
