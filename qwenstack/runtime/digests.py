"""The fixed identities behind an image's name."""

from dataclasses import dataclass

from docker.errors import DockerException, NotFound
from docker.utils import parse_repository_tag

from qwenstack.errors import QwenstackError
from qwenstack.runtime.daemon import Daemon

_REVISION_LABEL = "org.opencontainers.image.revision"


@dataclass(frozen=True)
class LocalImage:
    id: str
    digest: str | None
    """Its digest in the registry that its name points to. None if it never was there."""
    revision: str
    """The source commit that its label names."""


def _short(repository: str) -> str:
    return repository.removeprefix("docker.io/").removeprefix("library/")


def local_image(daemon: Daemon, image: str) -> LocalImage | None:
    try:
        found = daemon.sdk.images.get(image).attrs
    except NotFound:
        return None
    except DockerException as error:
        raise _unknown(image, error) from None
    repository = _short(parse_repository_tag(image)[0])
    pairs = (entry.split("@") for entry in found.get("RepoDigests") or [])
    digest = next((digest for name, digest in pairs if _short(name) == repository), None)
    return LocalImage(found["Id"], digest, (found["Config"].get("Labels") or {}).get(_REVISION_LABEL, ""))


def registry_digest(daemon: Daemon, image: str) -> str:
    """What the tag means in its registry today. Nothing is pulled."""
    try:
        return str(daemon.sdk.images.get_registry_data(image).id)
    except DockerException as error:
        raise _unknown(image, error) from None


def add_tag(daemon: Daemon, image_id: str, image: str) -> None:
    daemon.sdk.api.tag(image_id, *parse_repository_tag(image))


def _unknown(image: str, error: DockerException) -> QwenstackError:
    return QwenstackError(
        f"Cannot find the digest of {image}.",
        "Check its name, the Docker host's network and `docker login`.",
        evidence=str(getattr(error, "explanation", error)),
        code="image-missing",
    )
