"""Podman and rootless Docker answer like Docker, but give GPUs in another way and refuse some settings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.host.probe import engine_info
from qwenstack.host.toolkit import gpu_access
from qwenstack.loading import with_changes
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of

_FIRST_WITH_CDI = {"Docker": (25, 0), "Podman": (5, 4)}
"""For Podman, through its Docker-compatible socket. Earlier ones drop the request without a word."""


@dataclass(frozen=True)
class Flavour:
    name: str = "Docker"
    version: str = ""
    is_rootless: bool = False
    has_selinux: bool = False

    @property
    def is_podman(self) -> bool:
        return self.name == "Podman"

    @property
    def title(self) -> str:
        return f"{'Rootless ' if self.is_rootless else ''}{self.name} {self.version}"

    @property
    def takes_cdi(self) -> bool:
        """A version that is no number is a build from source, and taken to be recent."""
        found = re.match(r"(\d{1,4})\.(\d{1,4})", self.version)
        return not found or (int(found[1]), int(found[2])) >= _FIRST_WITH_CDI[self.name]


def flavour_of(daemon: Daemon | None) -> Flavour:
    info, components = engine_info(daemon), ""
    with suppress(QwenstackError, OSError):
        components = str(daemon.sdk.version().get("Components")) if daemon else ""
    options, name = info.get("SecurityOptions") or [], "Podman" if "Podman" in components else "Docker"
    return Flavour(name, info.get("ServerVersion", ""), "name=rootless" in options, "name=selinux" in options)


def adapted(recipe: Recipe, daemon: Daemon | None, report: Report) -> Recipe:
    """The recipe as this daemon can run it. Each change is reported."""
    flavour = flavour_of(daemon)
    if flavour.is_rootless and recipe.container.ulimits.get("memlock") == -1:
        report(f"{flavour.title} cannot lift the memlock limit, so that is left out, and memory may stay unlocked.")
        recipe = with_changes(recipe, {"container": {"ulimits": {"memlock": None}}})
    if recipe.uses_gpu and recipe.gpu_maker.cdi_kind and recipe.container.cdi is None and _needs_cdi(flavour, daemon):
        report(f"{flavour.title} is asked for the GPUs by CDI.")
        recipe = with_changes(recipe, {"container": {"cdi": True, "runtime": None}})
    return recipe


def _needs_cdi(flavour: Flavour, daemon: Daemon | None) -> bool:
    """Without a spec, rootless Docker may still be set up for the toolkit's hook."""
    if flavour.is_podman or not (flavour.is_rootless and flavour.takes_cdi):
        return flavour.is_podman
    return "CDI" in (gpu_access(engine_info(daemon), machine_of(daemon)) or [])


def flavour_findings(flavour: Flavour) -> Iterator[Finding]:
    """What works otherwise than under Docker, whatever the recipe."""
    system = "" if flavour.is_rootless else " --system"
    if flavour.is_podman:
        cause = "Podman starts no stack at boot, and runs health checks, which end a hung engine, only under systemd."
        yield Finding("info", cause, f"For the boot: qwenstack service install{system} STACK", code="podman")
        cause = "`qwenstack build` is made for Docker's builder, and has not run on Podman."
        yield Finding("info", cause, "Use a published image, or one that you push from Docker.", code="podman-build")
    if flavour.is_rootless:
        cause = "Rootless containers end when you log out, and by default open no port below 1024."
        yield Finding("info", cause, "To keep them running: loginctl enable-linger", code="rootless")


def flavour_gpu_findings(recipe: Recipe, flavour: Flavour) -> Iterator[Finding]:
    if recipe.uses_cdi and not flavour.takes_cdi:
        first = ".".join(map(str, _FIRST_WITH_CDI[flavour.name]))
        cause = f"{flavour.title} cannot be asked for a GPU by CDI; that came with {first}."
        other = "use Docker" if flavour.is_podman else "--set container.cdi=false"
        yield Finding("error", cause, f"Upgrade it, or {other}.", code="cdi-unsupported")
    if flavour.is_podman and recipe.uses_gpu and not (recipe.uses_cdi or recipe.uses_render_nodes):
        cause = "Podman gives an NVIDIA GPU by CDI alone."
        yield Finding("error", cause, "--set container.cdi=true", code="cdi-needed")
    if flavour.is_podman and flavour.has_selinux and recipe.uses_gpu and recipe.container.selinux != "disable":
        cause = "Under SELinux, Podman's containers may by default not open a GPU."
        fix = "sudo setsebool -P container_use_devices true, or --set container.selinux=disable"
        yield Finding("warning", cause, fix, code="selinux-gpu")
