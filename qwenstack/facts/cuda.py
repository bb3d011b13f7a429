"""What CUDA toolkits, drivers, GPUs and images need of each other. The facts are in cuda.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from qwenstack.errors import InputError
from qwenstack.facts.cards import card_named
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.host import Host

_ARCHITECTURE = re.compile(r"(?:sm_?|compute_)?([0-9]{1,2})\.?([0-9])a?(?:-real)?")
_VERSION = re.compile(r"([0-9]{1,2})(?:\.([0-9]{1,2}))?(?:\.[0-9]{1,2})?")
_VERSION_IN_IMAGE = re.compile(r"(?:cuda[:-]?|-cu(?=[0-9]{3}\b))([0-9]{2})\.?([0-9])\b")


class CudaVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@cache
def facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("cuda.toml").read_text(encoding="utf-8"))


def parse_version(text: str) -> CudaVersion:
    match = _VERSION.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text[:40]!r} is not a CUDA version.", "Write it like 12.8 or 12.8.1.")
    return CudaVersion(int(match[1]), int(match[2] or 0))


def parse_architectures(text: str) -> tuple[int, ...]:
    """`70,86`, `70;86`, `7.0 8.6`, `sm_86` or cards such as `RTX 3090,v100`, as sorted numbers."""
    parts = re.findall(r"[^,;\"']+", text.lower())
    words = [word for part in parts for word in ([part] if card_named(part) else part.split())]
    return tuple(sorted(set(map(_architecture, words or [text]))))


def _architecture(word: str) -> int:
    if card := card_named(word):
        if card.capability is None:
            raise InputError(f"The {card.name} does not run CUDA.", "Give --arch NVIDIA cards only.")
        return card.capability
    match = _ARCHITECTURE.fullmatch(word)
    if not match or match[1] + match[2] not in facts()["architectures"]:
        raise InputError(
            f"{word[:40]!r} is not a GPU architecture or a card that qwenstack knows.",
            f"Give --arch cards such as rtx3090, or some of {', '.join(facts()['architectures'])}; "
            "`nvidia-smi --query-gpu=compute_cap --format=csv` shows a machine's.",
        )
    return int(match[1] + match[2])


def architecture_problem(version: CudaVersion, architecture: int) -> str | None:
    """Why this toolkit cannot compile for a GPU such as 86. None if it can, or if the GPU is unknown."""
    span = facts()["architectures"].get(str(architecture), {})
    if "since" in span and version < parse_version(span["since"]):
        return f"sm_{architecture} needs CUDA {span['since']} or newer"
    if "dropped" in span and version >= parse_version(span["dropped"]):
        return f"sm_{architecture} was dropped in CUDA {span['dropped']}"
    return None


def driver_cuda(host: Host) -> CudaVersion | None:
    if host.driver_cuda:
        return parse_version(host.driver_cuda)
    return newest_cuda_for_driver(host.driver) if host.driver else None


def newest_cuda_for_driver(driver: str) -> CudaVersion | None:
    """The newest image that a driver such as `580.65.06` runs. None if it is unreadable or older than all we know."""
    match = re.match(r"\s*([0-9]{1,4})", driver)
    branch = int(match[1]) if match else 0
    runs = [name for name, toolkit in facts()["toolkits"].items() if toolkit["driver"] <= branch]
    return max(map(parse_version, runs), default=None)


def driver_for_cuda(version: CudaVersion) -> int | None:
    """The oldest driver branch that runs images of this version, where that is known."""
    driver: int | None = facts()["toolkits"].get(str(version), {}).get("driver")
    return driver


def image_cuda_version(image: str) -> CudaVersion | None:
    """The CUDA version that an image's name implies. None for a CPU image or a name that does not tell."""
    name = image.partition("@")[0]
    if match := _VERSION_IN_IMAGE.search(name):
        return CudaVersion(int(match[1]), int(match[2]))
    tables = (images.get("cuda", {}) for images in engine_data("images.toml").values())
    known = (version for table in tables for pattern, version in table.items() if re.search(pattern, name))
    return next(map(parse_version, known), None)
