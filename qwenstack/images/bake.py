"""A plan as a Bake definition: what docker-bake.hcl resolves to, with nothing left open."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qwenstack.engines.values import image_tag
from qwenstack.facts.targets import FALLBACK
from qwenstack.images.plan import BuildPlan
from qwenstack.images.toolkit import Toolkit

TARGET_LABEL = "io.qwenstack.target"
REVISION_LABEL = "org.opencontainers.image.revision"
REF_LABEL = "io.qwenstack.ref"
DOCKERFILE_LABEL = "io.qwenstack.dockerfile"
"""Set when the source's own Dockerfile was used."""
_SOURCE_LABEL = "org.opencontainers.image.source"
ARCHITECTURES_LABEL = "io.qwenstack.cuda.architectures"
_CPU_UBUNTU = "24.04"
_VULKAN_UBUNTU = "26.04"
"""Recent cards need a recent Mesa."""


@dataclass(frozen=True)
class Source:
    context: str
    """A folder, or a git URL that Buildx fetches by itself."""
    origin: str
    revision: str = "unknown"
    build_number: int = 0


def images_folder() -> Path:
    """Inside the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    bundled = package / "_bundled/images"
    return bundled if bundled.is_dir() else package.parent / "images"


def bake_json(plan: BuildPlan, source: Source | None = None) -> str:
    name = plan.request.target.name
    text = json.dumps(
        {"group": {"default": {"targets": [name]}}, "target": {name: bake_target(plan, source)}}, indent=2
    )
    # Bake reads every string as a template, in JSON too.
    return re.sub(r"([$%])\{", r"\1\1{", text)


def bake_target(plan: BuildPlan, source: Source | None = None) -> dict[str, Any]:
    """Without a fetched source, the definition names one that Buildx can fetch."""
    request, name = plan.request, plan.request.target.name
    if repository := request.target.repository:
        local = Source(str(request.source), str(request.source)) if request.source else None
        ref = request.ref or repository.commit
        number = repository.build_number if ref == repository.commit else 0
        target = _compiled(plan, source or local or Source(repository.context(ref), repository.url, ref, number))
    else:
        target = _layer(plan)
    target["labels"][TARGET_LABEL] = name.removesuffix(FALLBACK)
    target["tags"] = [plan.tag]
    if request.platform:
        target["platforms"] = [request.platform]
    return target


def _compiled(plan: BuildPlan, source: Source) -> dict[str, Any]:
    labels = {_SOURCE_LABEL: source.origin, REVISION_LABEL: source.revision}
    if plan.request.ref:
        labels[REF_LABEL] = plan.request.ref
    if plan.uses_fork_dockerfile:
        labels[DOCKERFILE_LABEL] = plan.request.target.own_dockerfile
    if toolkit := plan.toolkit:
        labels[ARCHITECTURES_LABEL] = ",".join(map(str, toolkit.architectures))
        labels["io.qwenstack.cuda.version"] = toolkit.release
    how = _fork_dockerfile(plan, toolkit) if toolkit and plan.uses_fork_dockerfile else _our_dockerfile(plan, source)
    return {"context": source.context, **how, "labels": labels}


def _fork_dockerfile(plan: BuildPlan, toolkit: Toolkit) -> dict[str, Any]:
    arguments = {
        "BASE_CUDA_DEV_CONTAINER": plan.request.base_image or toolkit.image("devel"),
        "BASE_CUDA_RUN_CONTAINER": _chosen_runtime(plan, "runtime") or toolkit.image("runtime"),
        "CUDA_DOCKER_ARCH": _machine_code(toolkit),
        "CUDA_VERSION": toolkit.release,
        "UBUNTU_VERSION": toolkit.ubuntu,
    }
    return {"dockerfile": plan.request.target.own_dockerfile, "target": "server", "args": arguments}


def _our_dockerfile(plan: BuildPlan, source: Source) -> dict[str, Any]:
    request, toolkit = plan.request, plan.toolkit
    ubuntu = f"ubuntu:{toolkit.ubuntu if toolkit else _VULKAN_UBUNTU if request.target.vulkan else _CPU_UBUNTU}"
    arguments = {
        "BUILD_IMAGE": request.base_image or (toolkit.image("devel") if toolkit else ubuntu),
        "RUNTIME_IMAGE": _chosen_runtime(plan, "base") or ubuntu,
        "BUILD_COMMIT": source.revision[:9],
        "BUILD_NUMBER": str(source.build_number),
        "CMAKE_FLAGS": " ".join(request.cmake),
        "JOBS": str(plan.jobs or ""),
    }
    if toolkit:
        arguments |= {"CUDA_DOCKER_ARCH": _machine_code(toolkit), "DRIVER_REQUIREMENT": f"cuda>={toolkit.version}"}
    if request.target.vulkan:
        arguments["VULKAN"] = "ON"
    stage = "cuda-server" if toolkit else "vulkan-server" if request.target.vulkan else "cpu-server"
    return {"dockerfile": str(images_folder() / request.target.dockerfile), "target": stage, "args": arguments}


def _layer(plan: BuildPlan) -> dict[str, Any]:
    request, published = plan.request, plan.request.target.base or {}
    dockerfile = images_folder() / request.target.dockerfile
    base = request.base_image or f"{published['name']}:{request.ref or image_tag(request.target.tag)}"
    return {
        "context": str(request.patches or dockerfile.with_name("patches")),
        "dockerfile": str(dockerfile),
        "args": {"BASE_IMAGE": base, "PIP_PACKAGES": " ".join(request.pip)},
        "labels": {
            _SOURCE_LABEL: published["url"],
            "org.opencontainers.image.base.name": base,
            ARCHITECTURES_LABEL: published["architectures"],
        },
    } | ({} if request.base_image else {"platforms": [published["platform"]]})


def _chosen_runtime(plan: BuildPlan, flavour: str) -> str | None:
    """A mirror of NVIDIA's `devel` image has its smaller flavours too. Any other base serves both stages."""
    base = plan.request.base_image or ""
    derived = base if "@" in base else base.replace("-devel-", f"-{flavour}-")
    return plan.request.runtime_image or derived or None


def _machine_code(toolkit: Toolkit) -> str:
    return ";".join(f"{architecture}-real" for architecture in toolkit.architectures)
