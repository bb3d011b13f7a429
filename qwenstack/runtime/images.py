"""Images on the Docker host: looking at them, fetching them and naming them."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from docker.errors import APIError, DockerException, NotFound
from docker.utils import parse_repository_tag

from qwenstack.errors import QwenstackError
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import environment_of

_REPORT_SECONDS = 5
_CHECK_THE_NAME = "Check its name, the Docker host's network and `docker login`"
# Some daemons pass the registry's refusal on as an error of their own.
_NOT_IN_REGISTRY = re.compile(r"manifest unknown|name unknown|denied:|unauthorized:")


@dataclass(frozen=True)
class LocalImage:
    id: str
    digest: str | None
    """Its digest in the registry that its name points to. None if it never was there, but see `was_published`."""
    architecture: str | None
    labels: dict[str, str]
    env: dict[str, str]
    layers: tuple[str, ...] = ()


def local_image(daemon: Daemon, image: str) -> LocalImage | None:
    try:
        found = daemon.sdk.images.get(image)
    except NotFound:
        return None
    except DockerException as error:
        raise _failure(f"Docker cannot look up the image {image}.", "Check its name.", error) from None
    repository = _short(parse_repository_tag(image)[0])
    pairs = (entry.split("@") for entry in found.attrs.get("RepoDigests") or [])
    digest = next((digest for name, digest in pairs if _short(name) == repository), None)
    architecture = found.attrs.get("Architecture") or None
    layers = tuple(found.attrs.get("RootFS", {}).get("Layers") or ())
    return LocalImage(str(found.id), digest, architecture, dict(found.labels), environment_of(found.attrs), layers)


def image_id(daemon: Daemon, image: str) -> str | None:
    found = local_image(daemon, image)
    return found.id if found else None


def registry_digest(daemon: Daemon, image: str) -> str:
    """What the tag means in its registry today. Nothing is pulled."""
    try:
        return str(daemon.sdk.images.get_registry_data(image).id)
    except DockerException as error:
        raise _failure(f"Cannot find the digest of {image}.", f"{_CHECK_THE_NAME}.", error) from None


def was_published(daemon: Daemon, image: str, here: LocalImage) -> bool:
    """Whether the local copy came from its registry, or went there. Raises if the registry has to say and cannot."""
    # The containerd store gives even a local build a digest, which there is also its id.
    if here.digest != here.id:
        return here.digest is not None
    try:
        daemon.sdk.images.get_registry_data(f"{parse_repository_tag(image)[0]}@{here.digest}")
    except APIError as error:
        if error.is_client_error() or _NOT_IN_REGISTRY.search(str(error.explanation)):
            return False
        raise _failure(f"Cannot find out whether {image} is in its registry.", f"{_CHECK_THE_NAME}.", error) from None
    return True


def pull_image(daemon: Daemon, image: str, report: Callable[[str], None]) -> str:
    """Pull the image, and return its id."""
    layers: dict[str, tuple[int, int]] = {}
    reported = time.monotonic()
    try:
        for event in daemon.sdk.api.pull(image, stream=True, decode=True):
            if "error" in event:
                raise DockerException(event["error"])
            detail = event.get("progressDetail") or {}
            if event.get("status") == "Downloading" and detail.get("total"):
                layers[event["id"]] = (detail.get("current", 0), detail["total"])
            if layers and time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                done, total = (sum(sizes) / 1e9 for sizes in zip(*layers.values(), strict=True))
                report(f"{done:.2f} of {total:.2f} GB")
    except DockerException as error:
        if "no space left" in str(error):
            fix = "Free disk space where Docker keeps its data; `docker system df` shows what takes it."
        else:
            fix = f"{_CHECK_THE_NAME}, or name a mirror's copy: --set image=IMAGE"
        raise _failure(f"The image {image} is not on this Docker host and cannot be pulled.", fix, error) from None
    return str(daemon.sdk.images.get(image).id)


def add_tag(daemon: Daemon, image: str, name: str) -> None:
    try:
        daemon.sdk.api.tag(image, *parse_repository_tag(name))
    except APIError as error:
        raise _failure(f"Docker cannot tag the image as {name}.", "Check that name.", error, "bad-tag") from None


def remove_tags(daemon: Daemon, prefix: str) -> None:
    """An image goes with its last tag, unless a container still uses it."""
    for image in daemon.sdk.api.images(name=f"{prefix}*"):
        for name in image["RepoTags"] or ():
            if name.startswith(prefix):
                with suppress(APIError):
                    daemon.sdk.api.remove_image(name)


def _short(repository: str) -> str:
    return repository.removeprefix("docker.io/").removeprefix("library/")


def _failure(cause: str, fix: str, error: DockerException, code: str = "image-missing") -> QwenstackError:
    return QwenstackError(cause, fix, evidence=str(getattr(error, "explanation", error)), code=code)


def is_same_name(one: str, other: str) -> bool:
    """Podman spells an image's name out in full."""
    short = (re.sub(r"^(localhost|docker\.io)/(library/)?|:latest$", "", name) for name in (one, other))
    return len(set(short)) == 1
