"""llama.cpp and its forks."""

import re
from collections.abc import Callable, Iterable, Sequence

from qwenstack.engines.base import Engine
from qwenstack.engines.llamacpp import (
    choosing,
    folding,
    images,
    launch,
    metrics,
    native,
    router,
    rules,
    sleeping,
    speed,
    speed_rules,
    split_rules,
    tuning,
    versions,
    vitals,
)
from qwenstack.engines.llamacpp.memory import axes, estimate
from qwenstack.engines.llamacpp.settings import LlamaSettings, resolve
from qwenstack.engines.values import Advice, Launch, Version
from qwenstack.facts.targets import targets
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

_GPU_LISTED = re.compile(r"^\s*(CUDA|Vulkan|ROCm|SYCL)\d", re.MULTILINE)
_GPU_USED = re.compile(r"(CUDA|Vulkan|ROCm)\d+ +model buffer size")
_GPU_FAILED = re.compile(r".*(failed to initialize (CUDA|ROCm)|ggml_vulkan: No devices found|no usable GPU found).*")


class LlamaCpp(Engine[LlamaSettings]):
    title = "llama.cpp"
    port = launch.PORT
    key_variable = "LLAMA_API_KEY"
    official_image = versions.OFFICIAL_IMAGE
    weights = "gguf"
    backends = ("cuda", "vulkan", "rocm")
    fields = launch.FIELDS
    other_keys = ("model_file", "projector", "more_models", "loaded_models")
    phases = {"loading": r"loading model"}
    guarded_routes = ("tokenize", "detokenize", "apply-template", "props", "metrics")
    answers_to_any_name = True
    fetches_revisions = False
    advice = Advice(
        tool_flags="--jinja",
        reasoning_flags="--reasoning-format deepseek",
        exact_cache="--cache-type-k f16 --cache-type-v f16",
        whole_context="--set parallel=1",
        newer_image="Use a newer llama.cpp image, such as that of desktop-16gb.",
        other_image="--set build=llamacpp",
    )
    panels = metrics.PANELS
    native = native.BENCH
    margin_axes = (axes.wider_margin,)
    axes = axes.AXES

    flags = staticmethod(launch.server_flags)
    resolve = staticmethod(resolve)
    fold_special = staticmethod(folding.fold_special)
    version_in = staticmethod(versions.version_in)
    possible_cuda = staticmethod(images.cuda13_toolkits)
    pulse = staticmethod(vitals.pulse)
    prompt_cache = staticmethod(vitals.prompt_cache)
    activity = staticmethod(vitals.activity)
    is_asleep = staticmethod(sleeping.is_asleep)
    model_log = staticmethod(router.model_log)
    model_states = staticmethod(router.model_states)
    estimate = staticmethod(estimate.estimate)
    decoding = staticmethod(speed.decoding)
    gpu_rules = staticmethod(split_rules.split_findings)
    starter = staticmethod(choosing.starter)
    sized = staticmethod(choosing.sized)
    knobs = staticmethod(tuning.knobs)
    knob_values = staticmethod(tuning.knob_values)
    companions = staticmethod(tuning.companions)

    def launch(self, recipe: Recipe) -> Launch:
        write = router.router_launch if recipe.more_models else launch.launch
        return write(recipe, self.syntax, self.version(recipe).snapshot)

    def router_rules(self, recipe: Recipe, settings: LlamaSettings) -> Iterable[Finding]:
        return router.router_findings(recipe, settings, self.syntax)

    def rules(self, recipe: Recipe, settings: LlamaSettings) -> Iterable[Finding]:
        return [
            *rules.cache_rules(self, recipe, settings),
            *images.broken_image_findings(recipe),
            *speed_rules.build_findings(recipe, settings),
            *sleeping.sleep_findings(recipe, settings),
            *rules.other_rules(recipe, settings),
        ]

    def snapshot_for(self, label: str) -> str | None:
        return versions.snapshot_for(label, self.catalog.versions)

    def version(self, recipe: Recipe) -> Version:
        """An unknown image that is asked for a fork's cache type is probably that fork."""
        version = super().version(recipe)
        fork = versions.fork_with(recipe.cache_type_k, recipe.cache_type_v)
        if fork and not version.certain and not recipe.image.startswith(self.official_image):
            return self.version_named(f"{fork.name}?")
        # What is known of a fork describes its pinned commit alone.
        built = targets().get(version.label) if recipe.build_ref and not recipe.engine_version else None
        if built and built.repository and not built.repository.is_pin(recipe.build_ref):
            return self.version_named(f"{version.label}?")
        return version

    def cpu_fallback(self, log: str, ask: Callable[[Sequence[str]], str | None]) -> str | None:
        """Newer builds log nothing of devices, so those are asked."""
        if _GPU_USED.search(log):
            return None
        if failure := _GPU_FAILED.search(log):
            return failure[0]
        devices = ask(["--list-devices"])
        return None if devices is None or _GPU_LISTED.search(devices) else "--list-devices shows no GPU"


ENGINE = LlamaCpp()
