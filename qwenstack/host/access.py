"""Whether a recipe's container will get its GPUs, and what its Compose file must be told of this host for that."""

import re
from collections.abc import Sequence

from qwenstack.compose import names
from qwenstack.facts.host import Host
from qwenstack.findings import Finding
from qwenstack.host.flavour import Flavour, flavour_gpu_findings, flavour_of
from qwenstack.host.probe import engine_info, probe_host
from qwenstack.host.toolkit import gpu_access, toolkit_findings
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import Machine, machine_of

_OPEN_TO_ALL = 0o006


def access_findings(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    flavour, info, machine = flavour_of(daemon), engine_info(daemon), machine_of(daemon)
    findings = [*flavour_gpu_findings(recipe, flavour)]
    if not recipe.uses_render_nodes:
        return findings + toolkit_findings(recipe, info, gpu_access(info, machine))
    if info.get("OperatingSystem") == "Docker Desktop":
        cause = f"Docker Desktop runs containers in a virtual machine, which has no {recipe.gpu_maker.title} GPU."
        return [Finding("error", cause, "Use Docker Engine on Linux: docker context use default", code="no-gpu-device")]
    return findings + (_device_findings(recipe, devices_of(recipe, host), machine, flavour) if machine else [])


def devices_of(recipe: Recipe, host: Host) -> list[str]:
    nodes = [gpu.node for gpu in host.gpus_for(recipe.container.gpus, recipe.maker)]
    return [*nodes, *recipe.gpu_backend.devices] if nodes else []


def gpu_variables(recipe: Recipe, daemon: Daemon) -> dict[str, str]:
    if not recipe.uses_render_nodes or not (machine := machine_of(daemon)):
        return {}
    gpus = probe_host(daemon).gpus_for(recipe.container.gpus, recipe.maker)
    variables = {names.gpu_variable(gpu.index): gpu.node for gpu in gpus if recipe.container.gpus != "all"}
    # In a rootless container, the host's group numbers mean other groups.
    if not flavour_of(daemon).is_rootless and (found := _permissions(machine, [gpu.node for gpu in gpus])):
        variables[names.GPU_GROUP_VARIABLE] = next(iter(found.values()))[0]
    return variables


def _permissions(machine: Machine, paths: Sequence[str]) -> dict[str, tuple[str, int]]:
    """The group and the mode of those that exist."""
    listing = machine.run(["stat", "-L", "-c", "%g %a %n", *paths]).stdout
    return {path: (group, int(mode, 8)) for group, mode, path in re.findall(r"(?m)^(\d+) ([0-7]+) (.+)$", listing)}


def _device_findings(recipe: Recipe, devices: list[str], machine: Machine, flavour: Flavour) -> list[Finding]:
    found = _permissions(machine, devices)
    if missing := [device for device in devices if device not in found]:
        cause = f"{recipe.gpu_backend.title} needs {missing[0]}, which this host lacks."
        fix = "See why its driver did not come up: sudo dmesg | grep -i -e drm -e kfd"
        usual = next(iter(recipe.gpu_maker.backends.values()))
        if missing[0] in recipe.gpu_backend.devices:
            fix += f", or do without it: --set backend={usual.name}"
        return [Finding("error", cause, fix, code="no-gpu-device")]
    closed = [device for device, (_, mode) in found.items() if mode & _OPEN_TO_ALL != _OPEN_TO_ALL]
    if flavour.is_rootless and closed:
        cause = f"A rootless container has none of your groups, so it may be unable to open {closed[0]}."
        fix = f"Until the next boot, this lets it: sudo setfacl -m u:$USER:rw {' '.join(closed)}"
        return [Finding("warning", cause, fix, code="gpu-device-closed")]
    return []
