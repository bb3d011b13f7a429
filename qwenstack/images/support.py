"""Judges an image by what its programs print and hold."""

import re
from collections.abc import Iterator, Sequence

from qwenstack.engines.importer import importers
from qwenstack.facts.host import Gpu
from qwenstack.facts.targets import FALLBACK, BuildTarget
from qwenstack.findings import Finding
from qwenstack.images.fatbin import GpuCode
from qwenstack.images.helptext import HelpOption

DRIVER_MISSING = "driver-library-missing"
_DRIVER_LIBRARY = re.compile(r"lib(?:cuda|nvidia-[\w-]+)\.so")
_NO_DRIVER = re.compile(
    rf"{_DRIVER_LIBRARY.pattern}[.\d]*: cannot open|Failed to infer device type|Found no NVIDIA driver"
)
_NO_LIBRARY = re.compile(r"shared libraries: (\S+): cannot open")
_IS_FLAG = re.compile(r"--?[A-Za-z]")


def start_failure(image: str, exit_code: int, output: str) -> Finding:
    """Why `--help` printed no options. Such an image may still have every feature."""
    lines = output.strip().splitlines()
    if seen := next(filter(_NO_DRIVER.search, lines), None):
        return Finding(
            "error",
            f"{image} cannot start without the NVIDIA driver's library, so its features could not be checked.",
            "Try again on a machine with the NVIDIA driver and container toolkit; `qwenstack doctor` checks both.",
            seen,
            DRIVER_MISSING,
        )
    if match := _NO_LIBRARY.search(output):
        return _library_missing(image, match[1])
    commands = (f"`{name}`" if " " in name else name for name in sorted(one.command for one in importers()))
    return Finding(
        "error",
        f"{image} printed no options for --help (exit code {exit_code}).",
        f"Check that it is built for this CPU, and that its entry point is {' or '.join(commands)}.",
        "\n".join(lines[-5:]),
        "image-does-not-start",
    )


def backend_findings(image: str, title: str, exit_code: int, ldd_output: str) -> list[Finding]:
    """An engine passes over a back end that it cannot load, and serves from the CPU."""
    if exit_code != 0:
        fix = f"Check that the source has a {title} back end. `qwenstack up` stops an engine that runs on the CPU."
        cause = f"No {title} back end was found in {image}."
        return [Finding("warning", cause, fix, ldd_output.strip(), f"no-{title.lower()}")]
    missing = dict.fromkeys(re.findall(r"(\S+) => not found", ldd_output))
    return [_library_missing(image, library) for library in missing if not _DRIVER_LIBRARY.match(library)]


def _library_missing(image: str, library: str) -> Finding:
    fix = "Rebuild it with a last stage that has this library; see --runtime-image."
    return Finding("error", f"{image} lacks the library {library}.", fix, code="image-library-missing")


def architecture_findings(image: str, code: GpuCode, asked: Sequence[int]) -> Iterator[Finding]:
    """A source can override the architectures that its build is given."""
    if missing := [f"sm_{number}" for number in asked if not code.runs_on(number)]:
        cause = f"{image} has no code for {', '.join(missing)}, although the build asked for it."
        fix = "Check that the source and --cmake leave CMAKE_CUDA_ARCHITECTURES alone."
        yield Finding("error", cause, fix, f"it has {code}", "architecture-missing")


def gpu_findings(image: str, code: GpuCode, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    """A warning, since the image may be meant for another machine."""
    for gpu in gpus:
        if gpu.capability and not code.runs_on(gpu.capability):
            cause = f"{image} has no code for GPU {gpu.index}, {gpu.name}, which is sm_{gpu.capability}."
            fix = "To run it here, build it on this machine: qwenstack build TARGET"
            yield Finding("warning", cause, fix, f"it has {code}", "gpu-unsupported")


def cache_types(options: dict[str, HelpOption]) -> dict[str, tuple[str, ...]]:
    return {cache: options.get(f"--cache-type-{cache}", HelpOption(True)).allowed for cache in "kv"}


def cache_type_findings(
    image: str, options: dict[str, HelpOption], target: BuildTarget, *, any_type_will_do: bool = False
) -> Iterator[Finding]:
    """`any_type_will_do` is for other commits of a fork, whose set of types changes."""
    for cache, allowed in cache_types(options).items():
        if missing := [name for name in target.cache_types if name not in allowed]:
            kind = missing[0].rstrip("0123456789_")
            is_usable = any_type_will_do and any(name.startswith(kind) for name in allowed)
            yield Finding(
                "warning" if is_usable else "error",
                f"{image} does not take {', '.join(missing)} for the {cache.upper()} cache.",
                "Use one of the allowed values in your recipe." if is_usable else _where_to_get(kind, target),
                f"allowed values: {', '.join(allowed) or 'none listed'}",
                "unsupported-cache-type",
            )


def _where_to_get(kind: str, target: BuildTarget) -> str:
    name = target.name.removesuffix(FALLBACK)
    how = f"`qwenstack build {name}`. To check another kind of image, add --recipe RECIPE."
    return f"{kind.capitalize()} types need {target.fork}'s own branch: {how}" if target.fork else "Check the source."


def flag_findings(image: str, options: dict[str, HelpOption], argv: Sequence[str]) -> Iterator[Finding]:
    """What the engine would refuse in this command line."""
    words = iter(argv)
    for word in words:
        if not _IS_FLAG.match(word):
            continue
        spelt, equals, value = word.partition("=")
        # A dot, as in `--speculative-config.method`, sets one key of a JSON flag.
        flag = spelt if spelt in options else spelt.partition(".")[0].replace("_", "-")
        option = options.get(flag)
        if option is None:
            fix = "Use an image that has it, or take the flag out of the recipe."
            yield Finding("error", f"{image} does not know {flag}.", fix, code="unknown-flag")
        elif option.takes_value:
            value = value if equals else next(words, "")
            if option.allowed and not set(value.split(",")) <= set(option.allowed):
                yield Finding(
                    "error",
                    f"{image} does not take {value!r} for {flag}.",
                    "Use an image that has it, or one of the allowed values.",
                    f"allowed values: {', '.join(option.allowed)}",
                    "unsupported-value",
                )
