"""What an image that is already on the Docker host says about itself."""

from dataclasses import dataclass

from docker.errors import DockerException

from qwenstack.runtime.daemon import Daemon


@dataclass(frozen=True)
class ImageFacts:
    architecture: str | None
    cuda: str | None


def image_facts(daemon: Daemon, image: str) -> ImageFacts | None:
    try:
        found = daemon.sdk.images.get(image).attrs
    except DockerException:
        return None
    env = dict(entry.partition("=")[::2] for entry in (found.get("Config") or {}).get("Env") or [])
    return ImageFacts(found.get("Architecture") or None, env.get("CUDA_VERSION"))
