"""Asks an image what it supports."""

from dataclasses import dataclass

from qwenstack.engines import engine_for, engine_named
from qwenstack.facts.targets import BuildTarget, targets
from qwenstack.findings import Finding, errors_in
from qwenstack.images import support
from qwenstack.images.helptext import HelpOption, parse_help
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.oneshot import COULD_NOT_START, EVERY_NVIDIA_GPU, run_once

# An engine may import PyTorch before it prints anything.
_HELP_SECONDS = 180


@dataclass(frozen=True)
class Verdict:
    options: dict[str, HelpOption]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)


def first_fork() -> BuildTarget:
    """What an image is held against when no recipe is named."""
    return next(target for target in targets().values() if target.fork)


def verify(image: str, daemon: Daemon, recipe: Recipe | None = None) -> Verdict:
    """With a recipe, whether the image takes all its flags. Without, whether it has the first fork's cache types."""
    started = _read_help(daemon, image, image, (recipe or first_fork()).engine)
    if not started.ok:
        return started
    if recipe is None:
        return Verdict(started.options, [*support.cache_type_findings(image, started.options, first_fork())])
    # Flags are spelt for the image, so check those that `--set image=IMAGE` would give.
    recipe = recipe.model_copy(update={"image": image})
    argv = engine_for(recipe).launch(recipe).argv
    return Verdict(started.options, [*support.flag_findings(image, started.options, argv)])


def verify_built(
    image_id: str, target: BuildTarget, daemon: Daemon, *, any_type_will_do: bool = False
) -> list[Finding]:
    name = "The new image"
    started = _read_help(daemon, image_id, name, target.engine)
    if not started.ok:
        return started.findings
    findings = [*support.cache_type_findings(name, started.options, target, any_type_will_do=any_type_will_do)]
    if library := target.cuda or target.vulkan:
        linked = run_once(daemon, image_id, [library], entrypoint="ldd")
        findings += support.backend_findings(name, "CUDA" if target.cuda else "Vulkan", *linked)
    return findings


def _read_help(daemon: Daemon, image: str, name: str, engine: str) -> Verdict:
    argv = [engine_named(engine).dialect.help_flag]
    exit_code, output = run_once(daemon, image, argv, timeout=_HELP_SECONDS)
    # A GPU is asked for only when it is needed, so that most images can be checked on any machine.
    if exit_code != 0 and support.start_failure(name, exit_code, output).code == support.DRIVER_MISSING:
        with_gpu = run_once(daemon, image, argv, gpus=EVERY_NVIDIA_GPU, timeout=_HELP_SECONDS)
        if with_gpu[0] != COULD_NOT_START:
            exit_code, output = with_gpu
    options = parse_help(output) if exit_code == 0 else {}
    return Verdict(options, [] if options else [support.start_failure(name, exit_code, output)])
