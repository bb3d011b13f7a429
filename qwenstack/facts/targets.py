"""What can be built, from each engine's targets.toml and forks.toml. A test compares docker-bake.hcl with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from qwenstack.errors import InputError
from qwenstack.facts.engine_data import engine_data

FALLBACK = "-fallback"
"""Ends the name of `TARGET --fallback`, so that a recipe can ask for that."""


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

    def context(self, ref: str | None = None) -> str:
        """The URL from which Buildx fetches the source by itself."""
        return f"{self.url}.git#{ref or self.commit}"


@dataclass(frozen=True)
class BuildTarget:
    name: str
    engine: str
    tag: str
    dockerfile: str
    """Ours, under images/."""
    repository: Repository | None = None
    """None for a layer on a published image, which compiles nothing."""
    base: dict[str, str] | None = None
    """That published image: its name, source URL, platform and GPU architectures."""
    version: str | None = None
    """The `engine_version` of the image, where its tag does not tell."""
    cuda: str = ""
    """The CUDA back end that it compiles, as a path in the image. Empty for none."""
    vulkan: str = ""
    """The same for Vulkan."""
    fork: str = ""
    """The fork's title."""
    own_dockerfile: str = ""
    """The source's own, which is tried before ours."""
    cache_types: Sequence[str] = ()
    """What the image must take for K and V before it gets its tag."""

    def tag_for(self, ref: str | None) -> str:
        """A layer is tagged as its base is."""
        return f"{self.tag.partition(':')[0]}:{ref}" if self.base and ref else self.tag


def targets() -> dict[str, BuildTarget]:
    found = []
    for engine, own in engine_data("targets.toml").items():
        forks = engine_data("forks.toml").get(engine, {})
        entries = {name: _fork_entry(name, fork) for name, fork in forks.items() if "build" in fork} | own
        for name, changes in entries.items():
            entry = next(iter(own.values())) | changes
            if "repository" in entry:
                entry["repository"] = Repository(**entry["repository"])
            found.append(target := BuildTarget(name, engine, **entry))
            if target.own_dockerfile:
                found.append(replace(target, name=name + FALLBACK, own_dockerfile=""))
    return {target.name: target for target in found}


def _fork_entry(name: str, fork: dict[str, Any]) -> dict[str, Any]:
    usual = {"tag": f"qwenstack/{name}:cuda-server", "version": None, "cache_types": [*fork.get("cache_types", ())]}
    return {"fork": fork["title"], **usual, **fork["build"]}


def target_named(name: str) -> BuildTarget:
    if target := targets().get(name.lower()):
        return target
    raise InputError(f"There is no build target {name!r}.", f"Use one of {', '.join(targets())}.")
