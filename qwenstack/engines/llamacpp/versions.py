"""llama.cpp's build numbers, and its forks, which are data in forks.toml."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from qwenstack.engines.values import Version, image_tag
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.targets import targets

OFFICIAL_IMAGE = "ghcr.io/ggml-org/llama.cpp"
# --load-mode came in July 2026, and the flags that it replaced went at about b10875.
_FIRST_BUILD_WITH_LOAD_MODE = 10800


@dataclass(frozen=True)
class Fork:
    name: str
    title: str
    based_on: int
    drafts: bool = True
    cache_types: dict[str, int] = field(default_factory=dict)
    tune_caches: list[str] = field(default_factory=list)
    build: dict[str, Any] = field(default_factory=dict)


@cache
def forks() -> dict[str, Fork]:
    return {name: Fork(name, **entry) for name, entry in engine_data("forks.toml")["llamacpp"].items()}


def fork_with(*cache_types: str | None) -> Fork | None:
    """The fork that one of these cache types belongs to."""
    return next((fork for fork in forks().values() if fork.cache_types.keys() & cache_types), None)


def build_number(version: Version) -> int | None:
    """None for a release number or an unknown version, both of which are taken to be recent."""
    if fork := forks().get(version.label):
        return fork.based_on
    return int(build[1]) if (build := re.fullmatch(r"b?(\d{1,9})", version.label)) else None


def version_in(image: str) -> str | None:
    if fork := max((name for name in forks() if name in image.lower()), key=len, default=None):
        return fork
    if built := next((target for target in targets().values() if target.tag == image.partition("@")[0]), None):
        return built.version
    if build := re.search(r"(?:^|-)(b\d{4,6})(?:-|$)", image_tag(image)):
        return build[1]
    release = re.search(r"-v(\d+\.\d+\.\d+)$", image_tag(image))
    return release[1] if release and image.startswith(OFFICIAL_IMAGE) else None


def snapshot_for(label: str, snapshots: list[str]) -> str | None:
    """The last snapshot that is no newer than the build, among those on its side of the change to --load-mode."""
    builds = sorted(int(name[1:]) for name in snapshots if re.fullmatch(r"b\d+", name))
    if fork := forks().get(label):
        return label if label in snapshots else snapshot_for(f"b{fork.based_on}", snapshots)
    if found := re.fullmatch(r"b?(\d{4,6})", label):
        build = int(found[1])
        is_old = build < _FIRST_BUILD_WITH_LOAD_MODE
        alike = [known for known in builds if (known < _FIRST_BUILD_WITH_LOAD_MODE) == is_old] or builds
        return f"b{max((known for known in alike if known <= build), default=alike[0])}"
    return f"b{builds[-1]}" if re.fullmatch(r"v?\d+\.\d+\.\d+", label) else None
