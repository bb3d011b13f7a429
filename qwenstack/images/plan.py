"""Settles what a request leaves open, from the host: architectures, toolkit, jobs and which Dockerfile."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from qwenstack.errors import InputError
from qwenstack.facts.cuda import CudaVersion, driver_cuda, parse_architectures, parse_version
from qwenstack.facts.host import GIB, Host
from qwenstack.images.request import BuildRequest, checked_image_name
from qwenstack.images.toolkit import Toolkit, choose_toolkit

_RAM_PER_JOB = 1.5 * GIB
_FIRST_CUDA_FOR_GCC_14 = CudaVersion(12, 8)
_FORK_DOCKERFILE_NEEDS = {
    "`server` stage": r"(?im)^FROM .* AS server\s*$",
    **{
        f"{name} argument": rf"(?m)^ARG {name}\b"
        for name in ("CUDA_DOCKER_ARCH", "BASE_CUDA_DEV_CONTAINER", "BASE_CUDA_RUN_CONTAINER")
    },
}


@dataclass(frozen=True)
class BuildPlan:
    request: BuildRequest
    tag: str
    toolkit: Toolkit | None
    jobs: int | None
    """None is one for each core."""
    uses_fork_dockerfile: bool
    notice: str = ""
    """Says so when the fork's Dockerfile was passed over unasked."""

    def falling_back(self, reason: str) -> "BuildPlan":
        notice = f"The fork's {self.request.target.own_dockerfile} {reason}, so our fallback Dockerfile is used."
        return replace(self, uses_fork_dockerfile=False, notice=notice)


def plan_build(request: BuildRequest, host: Host) -> BuildPlan:
    target = request.target
    tag = request.tag or checked_image_name(target.tag_for(request.ref))
    toolkit = _toolkit(request, host) if target.cuda else None
    wants_fork_file = bool(target.own_dockerfile) and not request.fallback
    plan = BuildPlan(request, tag, toolkit, request.jobs or _jobs_for_ram(host), wants_fork_file)
    reason = _beyond_fork_dockerfile(plan, host) if wants_fork_file else None
    return plan.falling_back(reason) if reason else plan


def fitted_to_source(plan: BuildPlan, folder: Path) -> BuildPlan:
    """Fall back if this tree's Dockerfile is missing, or would ignore our arguments."""
    if not plan.uses_fork_dockerfile:
        return plan
    if not (file := folder / plan.request.target.own_dockerfile).is_file():
        return plan.falling_back("is missing")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    lacking = [what for what, pattern in _FORK_DOCKERFILE_NEEDS.items() if not re.search(pattern, text)]
    return plan.falling_back(f"has no {lacking[0]}") if lacking else plan


def _toolkit(request: BuildRequest, host: Host) -> Toolkit:
    present = {gpu.capability for gpu in host.gpus if gpu.capability}
    if request.arch is None and not present:
        raise InputError(
            "No NVIDIA GPU was found to build for.",
            f"Name the architectures: qwenstack build {request.target.name} --arch 70,86",
            evidence=host.gpu_problem,
            code="no-gpu",
        )
    architectures = parse_architectures(",".join(map(str, present)) if request.arch is None else request.arch)
    # The driver has a say only if the image is to run here.
    runs_here = request.for_this_host and present & set(architectures)
    driver = driver_cuda(host) if runs_here else None
    return choose_toolkit(architectures, driver, _cuda_asked_for(request), request.target.engine)


def _cuda_asked_for(request: BuildRequest) -> str | None:
    """A base image that names its CUDA version settles it."""
    in_base = re.search(r"cuda[^:/]*:([0-9]{2}\.[0-9]\.[0-9])\b", request.base_image or "")
    if in_base and request.cuda and parse_version(request.cuda) != parse_version(in_base[1]):
        raise InputError(f"--cuda is {request.cuda}, but the base image has CUDA {in_base[1]}.", "Leave --cuda out.")
    return in_base[1] if in_base else request.cuda


def _jobs_for_ram(host: Host) -> int | None:
    if host.ram_available is None or host.threads is None:
        return None
    affordable = max(1, int(host.ram_available // _RAM_PER_JOB))
    return affordable if affordable < host.threads else None


def _beyond_fork_dockerfile(plan: BuildPlan, host: Host) -> str | None:
    if plan.toolkit and plan.toolkit.version < _FIRST_CUDA_FOR_GCC_14:
        return f"installs gcc 14, which is too new for CUDA {plan.toolkit.version}"
    if plan.jobs and (host.threads is None or plan.jobs < host.threads):
        limit = "--jobs" if plan.request.jobs else "the free RAM"
        return f"always compiles on every core, and {limit} allows only {plan.jobs}"
    if plan.request.cmake:
        return "takes no CMake flags"
    return None
