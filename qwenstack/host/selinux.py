"""Whether SELinux will keep a container from the files that a recipe mounts."""

from typing import Any

from qwenstack.engines import engine_for
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe


def selinux_findings(recipe: Recipe, info: dict[str, Any]) -> list[Finding]:
    """A warning only: the files may carry the right label already."""
    mounts = engine_for(recipe).launch(recipe).mounts
    if recipe.container.selinux or not mounts or "name=selinux" not in (info.get("SecurityOptions") or []):
        return []
    return [
        Finding(
            "warning",
            f"Docker runs with SELinux, which keeps a container from {mounts[0].source} unless it is labelled for one.",
            "--set container.selinux=relabel labels the mounted files; container.selinux=disable exempts the engine.",
            code="selinux-unlabelled",
        )
    ]
