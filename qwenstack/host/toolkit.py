"""Whether Docker can hand a GPU to a container."""

from typing import Any

from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.machine import Machine

INSTALL_TOOLKIT = (
    "Add NVIDIA's repository (https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html)"
    ", then:\nsudo apt-get install -y nvidia-container-toolkit && "
)
REGISTER_RUNTIME = "sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker"
GENERATE_SPEC = "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"

_HOOK = "nvidia-container-runtime-hook"
_LOOK = f"command -v {_HOOK}; grep -ls nvidia.com/gpu /etc/cdi/* /var/run/cdi/*; true"


def gpu_access(info: dict[str, Any], machine: Machine | None) -> list[str] | None:
    """The ways that were found; None if there is none to be seen and the host cannot be searched."""
    ways = ["the nvidia runtime"] if "nvidia" in (info.get("Runtimes") or {}) else []
    is_in_a_vm = info.get("OperatingSystem") == "Docker Desktop"
    looked = machine.run(["/bin/sh", "-c", _LOOK]) if machine and not is_in_a_vm else None
    if looked is None or looked.returncode:
        return ways or None
    has_spec = "/cdi/" in looked.stdout or "nvidia.com/gpu" in str(info.get("DiscoveredDevices"))
    hook = ["the container toolkit"] if _HOOK in looked.stdout else []
    return hook + ways + (["CDI"] if has_spec else [])


def toolkit_findings(recipe: Recipe | None, info: dict[str, Any], ways: list[str] | None) -> list[Finding]:
    runtime = recipe.container.runtime if recipe else None
    if recipe and recipe.uses_cdi:
        fix = GENERATE_SPEC if "the container toolkit" in (ways or []) else INSTALL_TOOLKIT + GENERATE_SPEC
        missing = Finding("error", "No CDI spec describes the GPUs.", fix, code="cdi-spec-missing")
        return [] if ways is None or "CDI" in ways else [missing]
    if ways == []:
        cause = "Docker cannot give a container a GPU: neither the NVIDIA Container Toolkit nor a CDI spec is there."
        return [Finding("error", cause, INSTALL_TOOLKIT + REGISTER_RUNTIME, code="no-nvidia-runtime")]
    if runtime and info.get("Runtimes") and runtime not in info["Runtimes"]:
        fix = f"--set container.runtime=null, or register it: {REGISTER_RUNTIME}"
        return [Finding("error", f"Docker has no runtime named {runtime}.", fix, code="no-nvidia-runtime")]
    if ways == ["CDI"]:
        cause = f"There is a CDI spec, but no {_HOOK}; many Docker versions then refuse a GPU reservation."
        fix = f"--set container.cdi=true asks by CDI. Or: {INSTALL_TOOLKIT}{REGISTER_RUNTIME}"
        return [Finding("warning", cause, fix, code="cdi-only")]
    return []
