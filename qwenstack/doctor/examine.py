"""`doctor`: everything that a start depends on, each with its state or its fix."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from qwenstack.compose.gpus import cdi_names
from qwenstack.compose.names import GPU_GROUP_VARIABLE, MODELS_VARIABLE
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.doctor.deadline import Probe
from qwenstack.engines import engine_for
from qwenstack.errors import QwenstackError
from qwenstack.facts.cuda import driver_cuda, image_cuda_version
from qwenstack.facts.host import GIB, Host
from qwenstack.facts.makers import RENDER_NODES
from qwenstack.findings import Finding, errors_in
from qwenstack.host.access import access_findings, devices_of, gpu_variables
from qwenstack.host.disk import disk_finding, free_space
from qwenstack.host.findings import host_findings
from qwenstack.host.flavour import adapted, flavour_findings, flavour_of
from qwenstack.host.probe import engine_info, probe_host
from qwenstack.host.probes import nvidia
from qwenstack.host.token import token_finding
from qwenstack.host.toolkit import INSTALL_TOOLKIT, REGISTER_RUNTIME, gpu_access
from qwenstack.hub.cache import model_folders
from qwenstack.hub.lookup import Models, models_for
from qwenstack.hub.stored import find_stored
from qwenstack.loading import load_recipe
from qwenstack.preparing.identity import recipe_data, stored_pick
from qwenstack.preparing.preflight import image_findings, memory_findings, with_stacks
from qwenstack.progress import Report, silent
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.buildx import require_buildx
from qwenstack.runtime.compose import require_compose
from qwenstack.runtime.daemon import Daemon, connect, points_at_remote
from qwenstack.runtime.images import image_id, pull_image
from qwenstack.runtime.machine import host_home, machine_of
from qwenstack.runtime.oneshot import EVERY_NVIDIA_GPU, GpuGrant, run_once
from qwenstack.runtime.ports import port_problem
from qwenstack.sizing.choose import choose
from qwenstack.state.brought import note

PROBE_SECONDS = 15
_DEEP_SECONDS = 300
_SMALL_IMAGE = "ubuntu:24.04"
"""The container toolkit brings nvidia-smi along, so any image will do."""

Check = tuple[str, str, Callable[[], Sequence[Finding]]]
"""What is checked, how to check it by hand, and the check."""


@dataclass(frozen=True)
class Examination:
    findings: list[Finding]
    host: Host | None = None
    recipe: Recipe | None = None


def doctor(recipe: Recipe | None = None, *, deep: bool = False, report: Report = silent) -> Examination:
    """Without a recipe, the one that `up` would pick is checked."""
    plugins = _started(
        ("Compose", "docker compose version", _compose), ("Buildx", "docker buildx version", lambda: _buildx(recipe))
    )
    connected, findings = Probe("Docker", "docker info", _docker, PROBE_SECONDS).outcome()
    daemon, engine = connected or (None, [])
    if not any(finding.code == "docker-missing" for finding in findings):
        findings = [*engine, *findings, *_collected(plugins)]
    if daemon is None and Probe("Docker", "docker context ls", points_at_remote, 2).outcome()[0]:
        return Examination(findings)  # this machine's figures would mislead
    host, problems = Probe("the host", "nvidia-smi", lambda: probe_host(daemon), 2 * PROBE_SECONDS).outcome()
    if host is None:
        return Examination(findings + problems)
    findings += host_findings(host)
    if recipe is None:
        recipe, why = _pick(host, daemon)
        findings.append(why)
    changes: list[str] = []
    recipe = adapted(recipe, daemon, changes.append)
    findings += [Finding("info", change, code="adapted") for change in changes]
    findings += _collected(_started(*_recipe_checks(recipe, host, daemon)))
    if deep and daemon:
        by_hand = f"docker run --rm --gpus all {_SMALL_IMAGE} nvidia-smi"
        check: Check = ("the GPU in a container", by_hand, lambda: [_deep(recipe, daemon, report)])
        if recipe.uses_render_nodes:
            by_hand = f"docker run --rm --device {RENDER_NODES} {_SMALL_IMAGE} ls {RENDER_NODES}"
            check = (check[0], by_hand, lambda: [_deep_by_engine(recipe, host, daemon, report)])
        findings += _collected(_started(check, seconds=_DEEP_SECONDS))
    return Examination(findings, host, recipe)


def _started(*checks: Check, seconds: float | None = None) -> list[Probe[Sequence[Finding]]]:
    return [Probe(*check, seconds or PROBE_SECONDS) for check in checks]


def _collected(probes: list[Probe[Sequence[Finding]]]) -> list[Finding]:
    return [finding for found, problems in map(Probe.outcome, probes) for finding in (*(found or ()), *problems)]


def _docker() -> tuple[Daemon, list[Finding]]:
    daemon = connect()
    daemon.sdk.info()  # which raises what `flavour_of` would pass over
    flavour = flavour_of(daemon)
    answers = Finding("info", f"{flavour.title} answers at {daemon.url}.", code="docker")
    return daemon, [answers, *flavour_findings(flavour)]


def _compose() -> list[Finding]:
    require_compose()
    return [Finding("info", "The Compose plugin is installed.", code="compose")]


def _buildx(recipe: Recipe | None) -> list[Finding]:
    try:
        require_buildx()
    except QwenstackError as error:
        if recipe and recipe.build:
            raise
        return [
            replace(found, severity="warning", cause=f"{found.cause} Only builds need it.") for found in error.findings
        ]
    return [Finding("info", "The Buildx plugin is installed.", code="buildx")]


def _pick(host: Host, daemon: Daemon | None) -> tuple[Recipe, Finding]:
    # A stack that an earlier `up` picked holds memory, and would make this pick a smaller one than it is.
    without = Probe("the stacks", "docker ps", lambda: _without_pick(host, daemon), PROBE_SECONDS).outcome()[0]
    choice = choose(without or host, Models(ask_hub=False))
    recipe = load_recipe(recipe_data(choice))
    cause = f"{choice.reasons[0]} The checks below are for {choice.extends}, which `up` would pick."
    if host.gpus or host.gpu_problem:
        return recipe, Finding("info", cause, code="recipe")
    fix = "qwenstack up cpu-demo. If there is a card, install its driver: sudo ubuntu-drivers install"
    return recipe, Finding("warning", cause, fix, code="no-gpu")


def _without_pick(host: Host, daemon: Daemon | None) -> Host:
    return with_stacks(host, earlier.name, daemon) if daemon and (earlier := stored_pick(None)) else host


def _recipe_checks(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Check]:
    return [
        ("the container toolkit", "nvidia-ctk --version", lambda: _toolkit(recipe, host, daemon)),
        ("the image", f"docker image inspect {recipe.image}", lambda: _image(recipe, host, daemon)),
        ("memory", f"qwenstack fit {recipe.name}", lambda: _memory(recipe, host, daemon)),
        ("the disks", "df -h", lambda: _disks(recipe, host, daemon)),
        ("the port", "ss -ltnp", lambda: [_port(recipe, daemon)]),
        ("the token", "hf auth whoami", lambda: [token_finding(recipe)]),
    ]


def _toolkit(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    if not recipe.uses_gpu and ((host.gpus and not host.gpus_for("all")) or flavour_of(daemon).is_podman):
        return []  # advice on NVIDIA's toolkit for Docker would mislead
    if problems := access_findings(recipe, host, daemon):
        return problems if recipe.uses_gpu else [replace(found, severity="warning") for found in problems]
    if recipe.uses_render_nodes:
        cause = f"{recipe.gpu_backend.title} reaches the GPU through {', '.join(devices_of(recipe, host))}."
        return [Finding("info", cause, code="gpu-runtime")] if devices_of(recipe, host) else []
    ways = gpu_access(engine_info(daemon), machine_of(daemon))
    if ways is None:
        cause = "Whether Docker can give a container a GPU cannot be seen from here."
        return [Finding("warning", cause, "qwenstack doctor --deep", code="gpu-runtime")]
    return [Finding("info", f"Docker reaches GPUs through {' and '.join(ways)}.", code="gpu-runtime")]


def _image(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    needed, offered = image_cuda_version(recipe.image), driver_cuda(host)
    cause = f"{recipe.image} is built with CUDA {needed}, which is within the driver's limit of {offered}."
    suits = Finding("info", cause, code="image")
    return image_findings(recipe, host, daemon) or ([suits] if needed and offered and needed <= offered else [])


def _memory(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    findings = memory_findings(recipe, with_stacks(host, recipe.name, daemon) if daemon else host, ask_hub=False)
    is_doubtful = any(found.severity != "info" or found.code == "not-sized" for found in findings)
    if is_doubtful or (recipe.uses_gpu and host.gpu_problem):
        return findings
    return [*findings, Finding("info", f"{recipe.name} fits in memory.", code="fits")]


def _disks(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    if (machine := machine_of(daemon)) is None:
        return [Finding("info", "Disk: free space cannot be seen over plain TCP.", code="disk")]
    folder = f"{host_home(daemon)}/.cache/huggingface" if daemon and host.is_remote else str(model_folders(recipe)[0])
    download = 0
    if recipe.model_is_on_hub and (host.is_remote or not find_stored(recipe)):
        with suppress(QwenstackError):
            download = models_for(host, ask_hub=False).of(recipe).size
    fix = f"Free some space, or use a larger disk: export {MODELS_VARIABLE}=FOLDER"
    findings = [disk_finding("the model", folder, free_space(machine, folder), download, fix)]
    info = engine_info(daemon)
    if daemon and (root := info.get("DockerRootDir")) and info.get("OperatingSystem") != "Docker Desktop":
        image = engine_for(recipe).image_gib * GIB if recipe.uses_gpu and not image_id(daemon, recipe.image) else 0
        findings.append(disk_finding("the image", root, free_space(machine, root), image, "docker system df"))
    return findings


def _port(recipe: Recipe, daemon: Daemon | None) -> Finding:
    if not recipe.publish:
        return Finding("info", "The stack publishes no port.", code="port")
    free = "No other container holds" if daemon and not daemon.is_local else "Nothing else holds"
    problem = port_problem(daemon, recipe.bind, recipe.port, recipe.name)
    return problem or Finding("info", f"{free} port {recipe.port}.", code="port")


def _deep(recipe: Recipe, daemon: Daemon, report: Report) -> Finding:
    """The recipe's own image is the better test, as the toolkit holds the driver against what it asks for."""
    image = recipe.image if image_id(daemon, recipe.image) else _SMALL_IMAGE
    if not image_id(daemon, image):
        report(f"Pulling {image}, to run nvidia-smi in it.")
        note("images", daemon.key, pull_image(daemon, image, report))
    grant = GpuGrant.by_cdi(cdi_names(recipe)) if recipe.uses_cdi else EVERY_NVIDIA_GPU
    code, output = run_once(daemon, image, nvidia.gpu_query(), entrypoint="nvidia-smi", gpus=grant)
    if code == 0 and (gpus := nvidia.parse_gpus(output)[0]):
        return Finding("info", f"A container of {image} sees {', '.join(gpu.name for gpu in gpus)}.", code="gpu-deep")
    known = errors_in(diagnose_text(output))
    fix = known[0].fix if known else INSTALL_TOOLKIT + REGISTER_RUNTIME
    return Finding("error", f"nvidia-smi fails in a container of {image}.", fix, output.strip()[:500], "gpu-deep")


def _deep_by_engine(recipe: Recipe, host: Host, daemon: Daemon, report: Report) -> Finding:
    """Here the drivers are in the image, so only the recipe's own can tell."""
    if not recipe.build and not image_id(daemon, recipe.image):
        report(f"Pulling {recipe.image}, to ask it for its GPUs.")
        note("images", daemon.key, pull_image(daemon, recipe.image, report))
    group = gpu_variables(recipe, daemon).get(GPU_GROUP_VARIABLE, "0")
    grant, said = GpuGrant(devices=devices_of(recipe, host), groups=[group]), []
    program, words = next(iter(recipe.container.entrypoint), None), recipe.container.entrypoint[1:]

    def ask(flags: Sequence[str]) -> str:
        said.append(run_once(daemon, recipe.image, [*words, *flags], entrypoint=program, gpus=grant, env=recipe.env)[1])
        return said[-1]

    if not engine_for(recipe).vitals.cpu_fallback("", ask):
        return Finding("info", f"A container of {recipe.image} sees the GPU.", code="gpu-deep")
    cause = f"A container of {recipe.image} finds no GPU through {recipe.gpu_backend.title}."
    others = [f", or --set backend={name}" for name in recipe.gpu_maker.backends if name != recipe.gpu_backend.name]
    fix = f"A recent card needs a recent kernel and image. Try a newer image{''.join(others)}"
    return Finding("error", cause, fix, "".join(said).strip()[:500], "gpu-deep")
