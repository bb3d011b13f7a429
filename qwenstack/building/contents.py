"""What an image holds, read from its files and its programs, so that its name and labels need not be believed."""

import mmap
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from qwenstack.engines import engine_named
from qwenstack.facts.engine_data import engine_data
from qwenstack.images.fatbin import GpuCode, gpu_code_in
from qwenstack.images.helptext import HelpOption
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import local_image
from qwenstack.runtime.oneshot import copy_from_image, run_once

_CUDA_RUNTIME = "libcudart.so."


@dataclass(frozen=True)
class Cuda:
    version: str | None = None
    """Such as `12.8`, or `12` where the image tells no more."""
    code: GpuCode = field(default_factory=GpuCode)


def read_version(daemon: Daemon, image: str, engine: str, options: dict[str, HelpOption]) -> str:
    """The image's `engine_version`. It ends in `?` if only the options that the engine takes point to it."""
    entrypoint, *argv = _facts(engine)["version_command"]
    _, output = run_once(daemon, image, argv, entrypoint=entrypoint or None)
    return version_from(engine, output, options)


def version_from(engine: str, output: str, options: dict[str, HelpOption]) -> str:
    facts = _facts(engine)
    told = re.search(facts["version_pattern"], output)
    if fork := _fork_by_cache_types(engine, options):
        name, based_on = fork
        return name if told and told[1] == str(based_on) else f"{name}?"
    return facts["version_prefix"] + told[1] if told else f"{_nearest_snapshot(engine, options)}?"


def _fork_by_cache_types(engine: str, options: dict[str, HelpOption]) -> tuple[str, int] | None:
    allowed = {value for option in options.values() for value in option.allowed}
    forks = engine_data("forks.toml").get(engine, {}).items()
    return next(((name, fork["based_on"]) for name, fork in forks if allowed & {*fork.get("cache_types", ())}), None)


def _nearest_snapshot(engine: str, options: dict[str, HelpOption]) -> str:
    catalog = engine_named(engine).dialect.catalog

    def unknown_to(version: str) -> int:
        flags = catalog.flags.values()
        return len(options.keys() - {flag.spelling(version, negated=no) for flag in flags for no in (False, True)})

    forks = engine_data("forks.toml").get(engine, {})
    return min((version for version in catalog.versions if version not in forks), key=unknown_to)


def read_cuda(daemon: Daemon, image: str, engine: str) -> Cuda:
    """Empty for an image without CUDA kernels."""
    names = [word for name in (*_facts(engine)["kernels"], f"{_CUDA_RUNTIME}*") for word in ("-o", "-name", name)]
    _, listing = run_once(daemon, image, ["/", "-xdev", "-type", "f", "(", *names[1:], ")"], entrypoint="find")
    files = [PurePosixPath(line) for line in listing.splitlines() if line.startswith("/")]
    runtimes = [file for file in files if file.name.startswith(_CUDA_RUNTIME)]
    code = GpuCode()
    for file in set(files) - set(runtimes):
        code |= _code_in(daemon, image, file)
    return Cuda(_cuda_version(daemon, image, runtimes), code) if code else Cuda()


def _code_in(daemon: Daemon, image: str, file: PurePosixPath) -> GpuCode:
    """Through a temporary file, since vLLM's kernels take hundreds of megabytes."""
    with tempfile.TemporaryFile() as copy:
        copy_from_image(daemon, image, str(file), copy)
        copy.flush()
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as program:
            return gpu_code_in(program)


def _cuda_version(daemon: Daemon, image: str, runtimes: list[PurePosixPath]) -> str | None:
    """A copied or repackaged runtime keeps only the major version in its name; NVIDIA's variables may add the rest."""
    found = local_image(daemon, image)
    env = found.env if found else {}
    named = [file.name.removeprefix(_CUDA_RUNTIME) for file in runtimes]
    declared = [env.get("CUDA_VERSION", ""), env.get("NVIDIA_REQUIRE_CUDA", "").removeprefix("cuda>=")]
    versions = [match[0] for text in named + declared if (match := re.match(r"\d+(\.\d+)?", text))]
    return next((version for version in versions if "." in version), next(iter(versions), None))


def _facts(engine: str) -> dict[str, Any]:
    facts: dict[str, Any] = engine_data("images.toml")[engine]["contents"]
    return facts
