"""Whether a recipe's image can run on a host's CPU, driver and cards."""

import re
from dataclasses import replace

from qwenstack.engines import engine_for
from qwenstack.engines.devices import visible_gpus
from qwenstack.engines.hazards import hazard_findings
from qwenstack.engines.risks import risks
from qwenstack.engines.values import image_tag
from qwenstack.facts import cuda
from qwenstack.facts.host import Host
from qwenstack.findings import Finding, Severity
from qwenstack.recipe.schema import Recipe

_ARCHITECTURE_IN_TAG = {"aarch64": "arm64", "arm64": "arm64", "x86_64": "amd64", "amd64": "amd64"}


def cuda_findings(recipe: Recipe, host: Host, image_cuda: cuda.CudaVersion | None = None) -> list[Finding]:
    """`image_cuda` is the image's own word, where it is at hand; otherwise its name decides."""
    possible = [image_cuda] if image_cuda else possible_cuda(recipe)
    if not recipe.uses_gpu or recipe.uses_render_nodes or not possible:
        return []
    findings = _findings_for(recipe, host, possible[-1])
    if len(possible) == 1:
        return findings
    doubt = f"The tag does not tell the image's CUDA version, so {possible[-1]}, the newest known, is assumed."
    return [replace(found, severity="warning", cause=f"{doubt} If so, {found.cause}") for found in findings]


def possible_cuda(recipe: Recipe) -> list[cuda.CudaVersion]:
    """The CUDA versions that the image's name allows, oldest first."""
    if by_build := engine_for(recipe).rules.possible_cuda(recipe.image):
        return [*map(cuda.parse_version, by_build)]
    return [named] if (named := cuda.image_cuda_version(recipe.image)) else []


def _findings_for(recipe: Recipe, host: Host, needed: cuda.CudaVersion) -> list[Finding]:
    engine = engine_for(recipe)
    other_image = engine.advice.other_image
    findings = []
    if (offered := cuda.driver_cuda(host)) and offered < needed:
        # Within one major version a newer image often starts on datacenter cards, and fails on GeForce ones.
        is_certain = offered.major < needed.major or any("GeForce" in gpu.name for gpu in host.gpus)
        severity: Severity = "error" if is_certain else "warning"
        driver = cuda.driver_for_cuda(needed)
        where = "in Windows" if host.is_wsl else f"(sudo ubuntu-drivers install nvidia:{driver})" if driver else ""
        update = " ".join(filter(None, [f"Install driver {driver} or newer" if driver else "Update the driver", where]))
        cause = f"{recipe.image} is built with CUDA {needed}, and driver {host.driver} runs up to CUDA {offered}."
        findings.append(Finding(severity, cause, f"{update}, or use {other_image}", code="driver-too-old"))
    for gpu in host.gpus_for(recipe.container.gpus):
        # The images carry PTX, which a driver compiles for cards newer than they are, so only old cards are ruled out.
        problem = cuda.architecture_problem(needed, gpu.capability or 0) or ""
        if gpu.capability and gpu.capability < engine.rules.oldest_capability:
            problem = f"its kernels were dropped from {engine.title}'s images"
        if problem:
            cause = f"{recipe.image} (CUDA {needed}) has no code for GPU {gpu.index}, {gpu.name}: {problem}."
            severity = "error" if "dropped" in problem else "warning"
            findings.append(Finding(severity, cause, f"Use {other_image}", code="gpu-unsupported"))
    return findings


def foreseen_findings(recipe: Recipe, host: Host) -> list[Finding]:
    """What the engine is known to run into on a host of this kind."""
    cards = [f"sm{gpu.capability}" for gpu in host.gpus_for(recipe.container.gpus) if gpu.capability]
    kinds = [name for name, holds in (("wsl", host.is_wsl), ("unified", host.shares_ram)) if holds]
    if not recipe.uses_gpu:
        return []
    reported = hazard_findings(recipe, visible_gpus(recipe, host))
    return risks(engine_for(recipe), recipe, " ".join(kinds + cards)) + reported


def architecture_findings(recipe: Recipe, host: Host, image_architecture: str | None = None) -> list[Finding]:
    tag = image_tag(recipe.image)
    named = next((name for word, name in _ARCHITECTURE_IN_TAG.items() if re.search(rf"\b{word}\b", tag)), None)
    needed = image_architecture or named
    if not needed or not host.architecture or needed == host.architecture:
        return []
    plain = re.sub(r"-(aarch64|x86_64)\b.*", "", recipe.image)
    fix = f"--set image={plain}" if plain != recipe.image else f"Use an image for {host.architecture}: qwenstack init"
    cause = f"{recipe.image} is built for {needed}, and this host is {host.architecture}."
    # Docker can emulate another CPU, slowly, but not with a GPU behind it.
    return [Finding("error" if recipe.uses_gpu else "warning", cause, fix, code="wrong-architecture")]
