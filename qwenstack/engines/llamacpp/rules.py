"""Settings of llama.cpp that are known to fail, and risky ones."""

from collections.abc import Iterator, Sequence

from qwenstack.engines.llamacpp import ENGINE, images, speed_rules
from qwenstack.engines.llamacpp.settings import DEFAULT_FIT_CONTEXT, LlamaSettings
from qwenstack.engines.llamacpp.versions import build_number, fork_with, forks
from qwenstack.engines.parts import Rules
from qwenstack.engines.risks import foretold
from qwenstack.engines.rules import cache_type_rule
from qwenstack.engines.weights import is_pinned
from qwenstack.facts.host import GIB, Gpu
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

_UNQUANTISED = {"f32", "f16", "bf16"}
_FAST_WITH_ITSELF = {"f16", "bf16", "f8_e4m3", "q8_0", "q4_0"}
# The change came in August 2026. This is the first build number that is known to be later.
_FIRST_WITH_QUIET_METRICS = 11114


def _cache_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    keys, values = settings.cache_types
    for key, kind in {"cache_type_k": keys, "cache_type_v": values}.items():
        if not fork_with(kind):
            yield from cache_type_rule(ENGINE, recipe, settings.version, key, kind)
    is_known = all(fork_with(kind) or ENGINE.dialect.catalog.has_cache_type(kind) for kind in (keys, values))
    has_cuda_kernels = recipe.uses_gpu and recipe.gpu_backend.name != "vulkan"  # ROCm compiles the same ones
    own = settings.fork.cache_types if settings.fork else {}
    if fork := fork_with(*{keys, values} - own.keys()):
        running = settings.fork.title if settings.fork else "stock llama.cpp"
        yield Finding(
            "error",
            f"The cache types {', '.join(fork.cache_types)} exist only in {fork.title}; {recipe.image} is {running}.",
            f"Use that fork (--set build={fork.name}), or --set cache_type_k=q8_0 --set cache_type_v=q8_0. "
            f"If this image is the fork: --set engine_version={fork.name}",
            code="unsupported-cache-type",
        )
    elif is_known and has_cuda_kernels and settings.flash_attention and not _has_attention_kernel(keys, values):
        yield foretold(ENGINE, "cache-pair", "warning", keys=keys, values=values)
    if not settings.flash_attention and values not in _UNQUANTISED:
        yield foretold(ENGINE, "v-cache-needs-flash-attention", "error")
    if keys in own and keys.startswith("turbo") and keys == values and settings.upgrades_keys:
        yield Finding(
            "warning",
            f"With {keys} for both caches, the fork stores K as q8_0 if six or more query heads share a KV head.",
            f"To keep K at {keys}: --set env.TURBO_AUTO_ASYMMETRIC=0",
            code="turbo-upgrade",
        )


def _other_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    if recipe.revision and not recipe.model_is_local and not is_pinned(recipe):
        yield Finding(
            "error",
            "llama.cpp can hold to a revision only if it is a whole commit hash and model_file is a file name.",
            "Let `qwenstack lock RECIPE` work both out.",
            code="revision-unresolved",
        )
    if settings.mentions_fit and settings.fit and not settings.places_weights():
        yield Finding(
            "info",
            "Layers, experts or a split are placed by hand, so --fit no longer moves weights to make room.",
            "Check the placement with `qwenstack fit`.",
            code="fit-disabled",
        )
    if settings.sizes_context and settings.fit_context is None:
        cause = f"--fit without a context may shrink it to {DEFAULT_FIT_CONTEXT} tokens."
        yield Finding("warning", cause, "--set context=128k", code="fit-shrinks")
    if settings.request_context and settings.streams > 1:
        yield Finding(
            "warning",
            f"The context is divided among {settings.streams} slots: "
            f"each request gets {settings.request_context} tokens.",
            "To let the slots share all of it: -- --kv-unified",
            code="context-divided",
        )
    if "mlock" in settings.load_mode and recipe.container.ulimits.get("memlock") != -1:
        yield foretold(ENGINE, "mlock-limit", "warning")
    if any("," in name for name in recipe.served_names):
        yield Finding("error", "llama.cpp splits a served name at its commas.", "Choose a name without a comma.")


def _sleep_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    build = build_number(settings.version) or _FIRST_WITH_QUIET_METRICS
    if settings.sleeps and "monitoring" in recipe.addons and build < _FIRST_WITH_QUIET_METRICS:
        yield Finding(
            "error" if settings.version.certain else "warning",
            f"In llama.cpp b{build} a request for /metrics wakes the model, so with monitoring it would never sleep.",
            f"Use an image from b{_FIRST_WITH_QUIET_METRICS} on, or leave out monitoring or idle_unload.",
            code="metrics-wake",
        )


def _split_findings(settings: LlamaSettings, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    if settings.main_gpu >= len(gpus):
        cause = f"main_gpu is {settings.main_gpu}, but the stack sees {_count(gpus)}, numbered from 0."
        yield Finding("error", cause, "--set main_gpu=0", code="main-gpu-missing")
    split = settings.tensor_split
    if not any(split) or settings.split_mode == "none":
        return
    sizes = [round((gpu.memory_total or 0) / GIB) for gpu in gpus]
    by_size = ",".join(map(str, sizes)) if len(gpus) > 1 and all(sizes) else "null"
    fix, written = f"--set tensor_split={by_size}", ",".join(f"{share:g}" for share in split)
    if len(split) != len(gpus):
        effect = "the extra shares are ignored" if len(split) > len(gpus) else "the other cards get nothing"
        cause = f"The tensor split {written} has {len(split)} shares, but the stack sees {_count(gpus)}: {effect}."
        yield Finding("warning", cause, fix, code="split-mismatch")
    elif settings.cpu_experts or not all(sizes) or not all(split):
        return  # layers without their experts are light, so a small card may rightly take most
    elif sizes[split.index(max(split))] < sizes[split.index(min(split))]:
        cause = f"The tensor split {written} gives the smaller card the larger share; the cards have {by_size} GiB."
        yield Finding("warning", cause, fix, code="split-reversed")


def _count(gpus: Sequence[Gpu]) -> str:
    return "one GPU" if len(gpus) == 1 else f"{len(gpus)} GPUs"


def _has_attention_kernel(keys: str, values: str) -> bool:
    if fork_with(keys, values):
        return all(fork_with(kind) or kind in {"q8_0", "f16"} for kind in (keys, values))
    return keys == values and keys in _FAST_WITH_ITSELF


class LlamaRules(Rules[LlamaSettings]):
    of_gpus = staticmethod(_split_findings)
    possible_cuda = staticmethod(images.cuda13_toolkits)

    def release_of(self, version: str) -> str:
        return f"b{forks()[version].based_on}" if version in forks() else version

    def of_recipe(self, recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
        yield from _cache_findings(recipe, settings)
        yield from images.broken_image_findings(recipe)
        yield from speed_rules.build_findings(recipe, settings)
        yield from _sleep_findings(recipe, settings)
        yield from _other_findings(recipe, settings)


PART = LlamaRules()
