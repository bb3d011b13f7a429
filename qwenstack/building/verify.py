"""Asks an image what it supports."""

from dataclasses import dataclass

from qwenstack.engines import engine_for
from qwenstack.findings import Finding, errors_in
from qwenstack.images import support
from qwenstack.images.helptext import Option, parse_help
from qwenstack.images.targets import TURBO_TYPES, Target
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.oneshot import COULD_NOT_START, run_once

_HELP_FLAG = {"llamacpp": "--help", "vllm": "--help=all"}
# vLLM imports PyTorch before it prints anything.
_HELP_SECONDS = 180


@dataclass(frozen=True)
class Verdict:
    options: dict[str, Option]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)


def verify(image: str, daemon: Daemon, recipe: Recipe | None = None) -> Verdict:
    """With a recipe, whether the image takes all its flags. Without, whether it has the turbo cache types."""
    started = _read_help(daemon, image, image, recipe.engine if recipe else "llamacpp")
    if not started.ok:
        return started
    if recipe is None:
        return Verdict(started.options, [*support.cache_type_findings(image, started.options, TURBO_TYPES)])
    # Flags are spelt for the image, so check those that `--set image=IMAGE` would give.
    recipe = recipe.model_copy(update={"image": image})
    argv = engine_for(recipe).launch(recipe).argv
    return Verdict(started.options, [*support.flag_findings(image, started.options, argv)])


def verify_built(image_id: str, target: Target, daemon: Daemon, *, any_type_will_do: bool = False) -> list[Finding]:
    name = "The new image"
    started = _read_help(daemon, image_id, name, "llamacpp" if target.repository else "vllm")
    if not started.ok:
        return started.findings
    findings = [
        *support.cache_type_findings(name, started.options, target.cache_types, any_type_will_do=any_type_will_do)
    ]
    if target.cuda:
        linked = run_once(daemon, image_id, ["/app/libggml-cuda.so"], entrypoint="ldd")
        findings += support.cuda_backend_findings(name, *linked)
    return findings


def _read_help(daemon: Daemon, image: str, name: str, engine: str) -> Verdict:
    argv = [_HELP_FLAG[engine]]
    exit_code, output = run_once(daemon, image, argv, timeout=_HELP_SECONDS)
    # A GPU is asked for only when it is needed, so that most images can be checked on any machine.
    if exit_code != 0 and support.start_failure(name, exit_code, output).code == support.DRIVER_MISSING:
        with_gpu = run_once(daemon, image, argv, gpus=True, timeout=_HELP_SECONDS)
        if with_gpu[0] != COULD_NOT_START:
            exit_code, output = with_gpu
    options = parse_help(output) if exit_code == 0 else {}
    return Verdict(options, [] if options else [support.start_failure(name, exit_code, output)])
