"""What can be built. docker-bake.hcl says the same, and a test compares the two."""

import re
from dataclasses import dataclass, replace

from qwenstack.errors import InputError

TURBO_TYPES = ("turbo2", "turbo3", "turbo4")
# `turboquant --fallback` under a name, so that a recipe can ask for it.
FALLBACK = "turboquant-fallback"
VLLM_TAG = "v0.20.0-aarch64-cu130-ubuntu2404"

_IMAGE_NAME = re.compile(
    r"([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?",
    re.ASCII,
)


@dataclass(frozen=True)
class Repository:
    url: str
    branch: str
    commit: str
    """The commit that is built unless another is asked for."""
    build_number: int
    """That commit's number, as in `b9079`."""

    def is_pin(self, ref: str | None) -> bool:
        return ref is None or (len(ref) >= 7 and self.commit.startswith(ref))


@dataclass(frozen=True)
class Target:
    name: str
    tag: str
    repository: Repository | None = None
    """None for the vLLM layer, which compiles nothing."""
    cuda: bool = False
    has_own_dockerfile: bool = False
    cache_types: tuple[str, ...] = ()
    """What the image must take for K and V before it gets its tag."""


FORK_REPOSITORY = Repository(
    "https://github.com/TheTom/llama-cpp-turboquant",
    "feature/turboquant-kv-cache",
    "69d8e4be47243e83b3d0d71e932bc7aa61c644dc",
    9079,
)
_UPSTREAM = Repository(
    "https://github.com/ggml-org/llama.cpp", "master", "f5e6915c28f10330885fcb9243a93ae98d3115ab", 12651
)

_TURBOQUANT = Target(
    "turboquant",
    "thetom-llama-cpp-turboquant:cuda-server",
    FORK_REPOSITORY,
    cuda=True,
    has_own_dockerfile=True,
    cache_types=TURBO_TYPES,
)

TARGETS = (
    _TURBOQUANT,
    replace(_TURBOQUANT, name=FALLBACK, has_own_dockerfile=False),
    Target("llamacpp", "qwenstack/llamacpp:cuda-server", _UPSTREAM, cuda=True, cache_types=("q8_0",)),
    Target("cpu", "qwenstack/llamacpp:cpu-server", _UPSTREAM, cache_types=("q8_0",)),
    Target("vllm-gb10", f"qwenstack/vllm-gb10:{VLLM_TAG}"),
)


def target_named(name: str) -> Target:
    for target in TARGETS:
        if target.name == name.lower():
            return target
    raise InputError(f"There is no build target {name!r}.", f"Use one of {', '.join(t.name for t in TARGETS)}.")


def checked_image_name(name: str) -> str:
    if len(name) > 400 or not _IMAGE_NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} is not an image name.", "Write it like registry.example.com/team/name:tag.")
    return name
