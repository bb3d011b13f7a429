"""Asks an image what it supports."""

from dataclasses import dataclass, field

from qwenstack.building.contents import Cuda, read_cuda, read_version
from qwenstack.engines import engine_for, engine_named
from qwenstack.facts.targets import BuildTarget, targets
from qwenstack.findings import Finding, errors_in
from qwenstack.host.probe import probe_host
from qwenstack.images import support
from qwenstack.images.helptext import HelpOption, parse_help
from qwenstack.images.plan import BuildPlan
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import local_image
from qwenstack.runtime.oneshot import COULD_NOT_START, EVERY_NVIDIA_GPU, run_once

# An engine may import PyTorch before it prints anything.
_HELP_SECONDS = 180


@dataclass(frozen=True)
class Verdict:
    options: dict[str, HelpOption]
    findings: list[Finding]
    version: str | None = None
    cuda: Cuda = field(default_factory=Cuda)

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)

    def contents(self, engine: str) -> str:
        """Such as `llama.cpp b9246, CUDA 12.8, code for sm_86`."""
        version = str(self.version)
        parts = [f"{engine_named(engine).title} {version.removesuffix('?')}"]
        parts[0] += " (judged by its options)" if version.endswith("?") else ""
        parts += [f"CUDA {self.cuda.version}"] if self.cuda.version else []
        return ", ".join([*parts, f"code for {self.cuda.code}" if self.cuda.code else "no CUDA code"])


def first_fork() -> BuildTarget:
    """What an image is held against when no recipe is named."""
    return next(target for target in targets().values() if target.fork)


def verify(image: str, daemon: Daemon, recipe: Recipe | None = None) -> Verdict:
    """With a recipe, whether the image takes all its flags. Without, whether it has the first fork's cache types."""
    engine = (recipe or first_fork()).engine
    started = _read_help(daemon, image, image, engine)
    if not started.ok:
        return started
    version, cuda = read_version(daemon, image, engine, started.options), read_cuda(daemon, image, engine)
    if recipe is None:
        findings = [*support.cache_type_findings(image, started.options, first_fork())]
    else:
        # Flags are spelt for the image, so check those that `up --set image=IMAGE` would give.
        recipe = recipe.model_copy(update={"image": image, "engine_version": version})
        findings = [*support.flag_findings(image, started.options, engine_for(recipe).launch(recipe).argv)]
    if cuda.code:
        findings += support.gpu_findings(image, cuda.code, probe_host(daemon).gpus)
    return Verdict(started.options, findings, version, cuda)


def verify_built(image_id: str, plan: BuildPlan, daemon: Daemon, *, any_type_will_do: bool = False) -> list[Finding]:
    name, target = "The new image", plan.request.target
    started = _read_help(daemon, image_id, name, target.engine)
    if not started.ok:
        return started.findings
    findings = [*support.cache_type_findings(name, started.options, target, any_type_will_do=any_type_will_do)]
    if library := target.cuda or target.vulkan:
        linked = run_once(daemon, image_id, [library], entrypoint="ldd")
        findings += support.backend_findings(name, "CUDA" if target.cuda else "Vulkan", *linked)
    if plan.toolkit and (code := read_cuda(daemon, image_id, target.engine).code):
        findings += support.architecture_findings(name, code, plan.toolkit.architectures)
    return findings


def with_version_of_image(recipe: Recipe, daemon: Daemon) -> Recipe:
    """Asks an image that is here for its version, unless the recipe or the image's tag settles it."""
    engine = engine_for(recipe)
    is_settled = recipe.build or not engine.has("dialect") or engine.settings(recipe).version.certain
    if is_settled or not local_image(daemon, recipe.image):
        return recipe
    started = _read_help(daemon, recipe.image, recipe.image, recipe.engine)
    if not started.ok:
        return recipe
    version = read_version(daemon, recipe.image, recipe.engine, started.options)
    return recipe.model_copy(update={"engine_version": version})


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
