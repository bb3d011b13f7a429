"""What a probed host says about itself, whatever the recipe."""

from collections.abc import Iterator

from qwenstack.engines.devices import SYSTEM_RESERVE, is_held_back
from qwenstack.facts.cuda import driver_cuda
from qwenstack.facts.host import GIB, Gpu, Host, gib
from qwenstack.findings import Finding
from qwenstack.host.probe import NO_SHELL

_BUSY_SHARE = 0.25
_PAGE = 4096
_NOTABLE_PAGE_CACHE = 8 * GIB


def gpu_problem_findings(host: Host) -> list[Finding]:
    """Never an error, as CUDA can work where nvidia-smi does not."""
    if not host.gpu_problem:
        return []
    if host.gpu_problem == NO_SHELL:
        fix = "Reach it by ssh (DOCKER_HOST=ssh://HOST), or look from inside a container: qwenstack doctor --deep"
    elif "version mismatch" in host.gpu_problem:
        fix = "The driver was updated while the old one is loaded: sudo reboot"
    elif host.is_wsl:
        fix = (
            "Update the Windows driver, then run `wsl --shutdown` there. CUDA may work even so: qwenstack doctor --deep"
        )
    else:
        fix = "Install or repair the driver: sudo ubuntu-drivers install && sudo reboot"
    return [Finding("warning", f"The GPUs could not be checked: {host.gpu_problem}.", fix, code="gpu-unknown")]


def host_findings(host: Host) -> Iterator[Finding]:
    yield from gpu_problem_findings(host)
    if host.driver:
        cuda = driver_cuda(host)
        owner = "The Windows driver" if host.is_wsl else "Driver"
        yield Finding("info", f"{owner} {host.driver}" + (f" runs CUDA up to {cuda}." if cuda else "."), code="driver")
    for gpu in host.gpus:
        yield from _gpu_findings(gpu, host)
    cores = f"{host.cores} cores, {host.threads} threads" if host.threads else "cores unknown"
    yield Finding("info", f"CPU: {host.architecture or 'architecture unknown'}, {cores}.", code="cpu")
    yield from _ram_findings(host)


def _gpu_findings(gpu: Gpu, host: Host) -> Iterator[Finding]:
    capability = f"compute capability {gpu.capability / 10:.1f}" if gpu.capability else "compute capability unknown"
    if gpu.shares_ram:
        memory = "its memory is the system's RAM (unified)"
    elif gpu.memory_total is None:
        memory = "memory unknown"
    else:
        memory = gib(gpu.memory_total) + ("" if gpu.memory_used is None else f", {gib(gpu.memory_used)} in use")
    yield Finding("info", f"GPU {gpu.index}: {gpu.name}, {gpu.node or capability}, {memory}.", code="gpu")
    if gpu.memory_total and (gpu.memory_used or 0) > _BUSY_SHARE * gpu.memory_total:
        where = "Windows' Task Manager" if host.is_wsl else f"sudo fuser -v {gpu.node}" if gpu.node else "nvidia-smi"
        cause = f"GPU {gpu.index} has only {gib(gpu.memory_total - (gpu.memory_used or 0))} free."
        yield Finding("warning", cause, f"See what holds it with `qwenstack status` and {where}.", code="gpu-busy")
    if is_held_back(gpu, host) and gpu.memory_total and host.ram_total:
        cause = f"The kernel lends GPU {gpu.index} only {gib(gpu.memory_total)} of the {gib(host.ram_total)} of RAM."
        pages = round(host.ram_total * (1 - SYSTEM_RESERVE)) // _PAGE
        fix = f"For larger models, add ttm.pages_limit={pages} to the kernel's command line, and reboot."
        yield Finding("info", cause, fix, code="gtt-limit")
    if gpu.is_jetson:
        cause = f"{gpu.name} is a Jetson, and the built-in recipes' images are not made for one."
        yield Finding("warning", cause, "Name an image for JetPack with --set image=IMAGE.", code="jetson")


def _ram_findings(host: Host) -> Iterator[Finding]:
    sizes = {"in all": host.ram_total, "available": host.ram_available, "free": host.ram_free}
    known = ", ".join(f"{gib(size)} {name}" for name, size in sizes.items() if size is not None)
    yield Finding("info", f"RAM: {known or 'unknown'}.", code="ram")
    if host.is_wsl:
        cause = "This is WSL2, which by default gets half of the machine's RAM."
        fix = "For more, set memory= under [wsl2] in %UserProfile%\\.wslconfig, then run `wsl --shutdown`."
        yield Finding("info", cause, fix, code="wsl")
    cached = (host.ram_available or 0) - (host.ram_free or 0)
    if host.shares_ram and host.driver and host.ram_free is not None and cached > _NOTABLE_PAGE_CACHE:
        cause = f"{gib(cached)} of the shared memory is page cache, which CUDA does not count as free."
        fix = "Only if a start fails for lack of free memory: sync && echo 3 | sudo tee /proc/sys/vm/drop_caches"
        yield Finding("info", cause, fix, code="page-cache")
