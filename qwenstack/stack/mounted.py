"""Notices that a model or a template was replaced. Compose sees only its path, and the engine keeps the old one."""

from dataclasses import dataclass

from qwenstack.engines import engine_for
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of


@dataclass(frozen=True)
class Mounted:
    stamp: str
    """Size, time and inode. Hashing tens of gigabytes would take longer than the start."""
    changed_at: float


def mounted_files(recipe: Recipe, daemon: Daemon, home: str) -> dict[str, Mounted]:
    """By path, the files that the engine reads when it starts. Empty for a host that offers no shell."""
    mounts = [mount for mount in engine_for(recipe).launch(recipe).mounts if mount not in recipe.container.mounts]
    paths = [home + m.source[1:] if m.source.startswith("~") else m.source for m in mounts if m.read_only]
    if not (paths and (machine := machine_of(daemon))):
        return {}
    find = ["find", "-L", *paths, "-maxdepth", "1", "-type", "f", "-printf", r"%C@ %s:%T@:%i %p\0"]
    found = (entry.split(" ", 2) for entry in machine.run(find).stdout.split("\0")[:-1])
    return {path: Mounted(stamp, float(changed_at)) for changed_at, stamp, path in found}


def replaced_files(now: dict[str, Mounted], stamps: dict[str, str] | None, started_at: float) -> list[str]:
    """`stamps` are those of the last `up`. Without them, a file counts if it is younger than the engine."""
    if stamps is None:
        return sorted(path for path, file in now.items() if file.changed_at > started_at)
    return sorted(path for path, file in now.items() if stamps.get(path, file.stamp) != file.stamp)
