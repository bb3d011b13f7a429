"""llama.cpp and its TurboQuant fork: `llama-server`, which is the images' entrypoint."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import ClassVar

from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.base import (
    CHAT_TEMPLATE,
    HUB_CACHE,
    MODEL_FOLDER,
    Engine,
    Fields,
    Launch,
    Version,
    image_tag,
    keep_as_flag,
)
from qwenstack.engines.gguf_names import is_gguf, split_parts
from qwenstack.engines.llamacpp_images import broken_image_findings, cuda13_toolkits
from qwenstack.engines.sampling import PRESETS
from qwenstack.findings import Finding
from qwenstack.images.targets import FORK_REPOSITORY
from qwenstack.recipe.locations import is_commit, repository_folder
from qwenstack.recipe.schema import Mount, Recipe, is_local_path

FORK = "turboquant"
ALL_LAYERS = 999
# --load-mode came in July 2026, and the flags that it replaced went at about b10875.
_FIRST_BUILD_WITH_LOAD_MODE = 10800
_OLD_LOAD_FLAGS: dict[str | None, Flags] = {
    "none": {"mmap": False},
    "mmap": {"mmap": True},
    "mlock": {"mmap": False, "mlock": True},
    "mmap+mlock": {"mlock": True},
    "dio": {"direct-io": True},
}
_SAMPLING_FLAGS = {"temperature": "temp", "repetition_penalty": "repeat-penalty"}
_UNQUANTISED = {None, "f32", "f16", "bf16"}
_FAST_WITH_ITSELF = {"f16", "bf16", "f8_e4m3", "q8_0", "q4_0"}


def is_turbo(cache_type: str | None) -> bool:
    return str(cache_type).startswith("turbo")


class LlamaCpp(Engine):
    name = "llamacpp"
    title = "llama.cpp"
    port = 8080
    key_variable = "LLAMA_API_KEY"
    official_image = "ghcr.io/ggml-org/llama.cpp"
    argparse = False
    settings: ClassVar[Mapping[str, str]] = {
        "context": "ctx-size",
        "parallel": "parallel",
        "gpu_layers": "n-gpu-layers",
        "cpu_experts": "n-cpu-moe",
        "fit_target": "fit-target",
        "tensor_split": "tensor-split",
        "main_gpu": "main-gpu",
        "batch_size": "batch-size",
        "ubatch_size": "ubatch-size",
        "threads": "threads",
        "flash_attention": "flash-attn",
        "cache_type_k": "cache-type-k",
        "cache_type_v": "cache-type-v",
        "load_mode": "load-mode",
        "prompt_cache_mib": "cache-ram",
    }
    phases: ClassVar[Mapping[str, str]] = {"loading": r"loading model"}

    def version_in(self, image: str) -> str | None:
        if "turboquant" in image.lower():
            return FORK
        if build := re.search(r"(?:^|-)(b\d{4,6})(?:-|$)", image_tag(image)):
            return build[1]
        release = re.search(r"-v(\d+\.\d+\.\d+)$", image_tag(image))
        return release[1] if release and image.startswith(self.official_image) else None

    def snapshot_for(self, label: str) -> str | None:
        *_, last_numbered, newest = self.catalog.versions
        if build := re.fullmatch(r"b?(\d{4,6})", label):
            return last_numbered if int(build[1]) < _FIRST_BUILD_WITH_LOAD_MODE else newest
        return FORK if label == FORK else newest if re.fullmatch(r"v?\d+\.\d+\.\d+", label) else None

    def version(self, recipe: Recipe) -> Version:
        version = super().version(recipe)
        wants_turbo = is_turbo(recipe.cache_type_k) or is_turbo(recipe.cache_type_v)
        if wants_turbo and not version.certain and not recipe.image.startswith(self.official_image):
            return Version(FORK, FORK, certain=False)
        # The catalog describes the fork's pinned commit alone.
        if version.snapshot == FORK and not recipe.engine_version and not FORK_REPOSITORY.is_pin(recipe.build_ref):
            return Version(FORK, FORK, certain=False)
        return version

    def possible_cuda(self, image: str) -> list[str]:
        return cuda13_toolkits(image)

    def request_context(self, recipe: Recipe) -> int | None:
        return recipe.context and recipe.context // context_shares(recipe)

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        keep_as_flag(flags, fields, "context", "ctx-size", "0")
        keep_as_flag(flags, fields, "gpu_layers", "n-gpu-layers", "auto|-1")
        keep_as_flag(flags, fields, "parallel", "parallel", "-1")
        keep_as_flag(flags, fields, "threads", "threads", "-1|0")
        keep_as_flag(flags, fields, "prompt_cache_mib", "cache-ram", "-1")
        keep_as_flag(flags, fields, "fit_target", "fit-target", r".*[,/].*")
        if flags.get("n-gpu-layers") == "all":
            flags["n-gpu-layers"] = ALL_LAYERS
        if flags.pop("cpu-moe", None):
            flags["n-cpu-moe"] = ALL_LAYERS
        if isinstance(flags.get("tensor-split"), str):
            flags["tensor-split"] = flags["tensor-split"].replace("/", ",")
        for name, field in {"alias": "served_names", "hf-repo": "model", "hf-file": "model_file"}.items():
            if name in flags:
                fields[field] = flags.pop(name)
        if "reasoning" in flags:
            reasoning = flags.pop("reasoning")
            fields["thinking"] = None if reasoning == "auto" else reasoning
        if flags.get("spec-type") == "draft-mtp":
            fields["speculative_tokens"] = flags.pop("spec-draft-n-max", 3)
            flags["spec-type"] = None
        elif "spec-type" in flags:
            fields["speculative_tokens"] = None
        if flags.get("chat-template-kwargs") is not None:
            json_object("chat-template-kwargs", flags["chat-template-kwargs"])
        old: Flags = {name: flags.pop(name) for name in ("mmap", "mlock", "direct-io") if name in flags}
        if old and "load-mode" not in flags:
            flags["load-mode"] = _load_mode(old)

    def launch(self, recipe: Recipe) -> Launch:
        snapshot = self.version(recipe).snapshot
        flags, mounts = _model_source(recipe)
        # The server's own defaults are its loopback, which no published port reaches, and a port that has moved.
        flags |= {"alias": ",".join(recipe.served_names or [recipe.name]), "host": "0.0.0.0", "port": str(self.port)}
        flags |= self.setting_flags(recipe) | {
            "threads-batch": recipe.threads and str(recipe.threads),
            "reasoning": {None: None, True: "on", False: "off"}[recipe.thinks],
            "reasoning-budget": "0" if recipe.thinks is False else None,
            "chat-template-file": CHAT_TEMPLATE if recipe.chat_template else None,
        }
        if recipe.flags.get("fit") == "on" and recipe.context:
            flags["fit-ctx"] = str(recipe.context)
        if recipe.cpu_experts == ALL_LAYERS:
            flags |= {"n-cpu-moe": None, "cpu-moe": True}
        if not self.catalog.flags["load-mode"].spelling(snapshot):
            flags |= {"load-mode": None} | _OLD_LOAD_FLAGS.get(recipe.load_mode, {})
        for key, value in PRESETS[recipe.sampling].items():
            flags[_SAMPLING_FLAGS.get(key, key.replace("_", "-"))] = str(value)
        if recipe.speculative_tokens:
            flags["spec-draft-n-max"] = str(recipe.speculative_tokens)
        flags |= recipe.flags
        if recipe.speculative_tokens:
            flags["spec-type"] = "draft-mtp"
        if "monitoring" in recipe.addons:
            flags["metrics"] = True
        # CUDA numbers GPUs fastest first by default, which would reverse a split that follows nvidia-smi.
        env = ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if recipe.uses_gpu else {}) | recipe.env
        health = ["curl", "-fsS", "--noproxy", "*", f"http://127.0.0.1:{self.port}/health"]
        argv = [*self.syntax.write(flags, snapshot), *recipe.extra_args]
        return Launch(argv, env, self.port, mounts + self.shared_mounts(recipe), health)

    def rules(self, recipe: Recipe) -> Iterator[Finding]:
        version = self.version(recipe)
        keys, values = recipe.cache_type_k or "f16", recipe.cache_type_v or "f16"
        is_stock = version.snapshot != FORK
        if is_stock and (is_turbo(keys) or is_turbo(values)):
            yield Finding(
                "error",
                f"The turbo cache types exist only in the TurboQuant fork, and {recipe.image} is stock llama.cpp.",
                "Use the turboquant recipe (qwenstack build turboquant), or --set cache_type_k=q8_0 "
                "--set cache_type_v=q8_0. If this image is the fork: --set engine_version=turboquant",
                code="unsupported-cache-type",
            )
        elif recipe.uses_gpu and recipe.flash_attention != "off" and not _has_attention_kernel(keys, values):
            yield Finding(
                "warning",
                f"CUDA flash attention has no kernel for K {keys} with V {values}, so it is slow or fails.",
                "Use the same type for both, such as q8_0, or on the fork q8_0 with a turbo type.",
                code="cache-pair",
            )
        if recipe.flash_attention == "off" and values not in _UNQUANTISED:
            yield Finding(
                "error",
                f"A quantised V cache ({values}) needs flash attention.",
                "--set flash_attention=on (the engine's -fa on), or --set cache_type_v=f16",
                code="v-cache-needs-flash-attention",
            )
        if not is_stock and is_turbo(keys) and keys == values and recipe.env.get("TURBO_AUTO_ASYMMETRIC") != "0":
            yield Finding(
                "warning",
                f"With {keys} for both caches, the fork stores K as q8_0 for models such as Qwen3.6.",
                f"To keep K at {keys}: --set env.TURBO_AUTO_ASYMMETRIC=0",
                code="turbo-upgrade",
            )
        if not is_stock and recipe.speculative_tokens:
            yield Finding(
                "error" if version.certain else "warning",
                f"The TurboQuant fork has no multi-token prediction at {FORK_REPOSITORY.commit[:7]}.",
                "--set speculative_tokens=0, or name a newer source that has it: --set build_ref=REF",
                code="mtp-unsupported",
            )
        if recipe.revision and not recipe.model_is_local and not is_pinned(recipe):
            yield Finding(
                "error",
                "llama.cpp can hold to a revision only if it is a whole commit hash and model_file is a file name.",
                "Let `qwenstack lock RECIPE` work both out.",
                code="revision-unresolved",
            )
        yield from broken_image_findings(recipe)
        yield from _risky_pairs(recipe)


def _risky_pairs(recipe: Recipe) -> Iterator[Finding]:
    placed = [recipe.gpu_layers, recipe.cpu_experts, recipe.tensor_split, recipe.flags.get("override-tensor")]
    if recipe.flags.get("fit") == "on" and placed.count(None) < len(placed):
        yield Finding(
            "info",
            "Layers, experts or a split are placed by hand, so --fit no longer moves weights to make room.",
            "Check the placement with `qwenstack fit`.",
            code="fit-disabled",
        )
    if recipe.flags.get("fit") == "on" and not (recipe.context or {"fit-ctx", "ctx-size"} & recipe.flags.keys()):
        yield Finding(
            "warning", "--fit without a context may shrink it to 4096 tokens.", "--set context=128k", code="fit-shrinks"
        )
    if recipe.context and (slots := context_shares(recipe)) > 1:
        yield Finding(
            "warning",
            f"The context is divided among {slots} slots: each request gets {recipe.context // slots} tokens.",
            "To let the slots share all of it: -- --kv-unified",
            code="context-divided",
        )
    if "mlock" in str(recipe.load_mode) and recipe.container.ulimits.get("memlock") != -1:
        yield Finding(
            "warning",
            "Without an unlimited memlock, llama.cpp only warns and leaves the weights unlocked.",
            "--set container.ulimits.memlock=-1, or --set load_mode=auto",
            code="mlock-limit",
        )
    if any("," in name for name in recipe.served_names):
        yield Finding("error", "llama.cpp splits a served name at its commas.", "Choose a name without a comma.")


def context_shares(recipe: Recipe) -> int:
    """Into how many parts llama.cpp divides the context."""
    return 1 if recipe.flags.get("kv-unified") else recipe.parallel or 1


def _has_attention_kernel(keys: str, values: str) -> bool:
    if not {keys, values} <= {kind for kinds in ENGINE.catalog.cache_types.values() for kind in kinds}:
        return True  # a fork's own type, of which nothing is known
    if is_turbo(keys) or is_turbo(values):
        return all(is_turbo(kind) or kind in {"q8_0", "f16"} for kind in (keys, values))
    return keys == values and keys in _FAST_WITH_ITSELF


def _load_mode(old: Flags) -> str:
    if old.get("direct-io"):
        return "dio"
    if old.get("mmap") is False:
        return "mlock" if old.get("mlock") else "none"
    return "mmap+mlock" if old.get("mlock") else "mmap" if old.get("mmap") else "auto"


def is_pinned(recipe: Recipe) -> bool:
    return is_commit(recipe.revision) and is_gguf(recipe.model_file or "")


def _model_source(recipe: Recipe) -> tuple[Flags, list[Mount]]:
    """The flags that name the model and its projector, and the local files that they need."""
    mounts: list[Mount] = []

    def mounted(path: str) -> str:
        parts = [Mount(source=part, target=f"{MODEL_FOLDER}/{PurePosixPath(part).name}") for part in split_parts(path)]
        mounts.extend(parts)
        return parts[0].target

    file = recipe.model_file
    snapshot = f"{HUB_CACHE}/{repository_folder(recipe.model)}/snapshots/{recipe.revision}"
    flags: Flags
    if recipe.model_is_local:
        flags = {"model": mounted(f"{recipe.model}/{file}" if file and not is_gguf(recipe.model) else recipe.model)}
    elif file and is_pinned(recipe):
        # --hf-repo always follows the main branch, so a pinned file is read from where `pull` put it.
        flags = {"model": f"{snapshot}/{split_parts(file)[0]}"}
    elif file and not is_gguf(file):
        flags = {"hf-repo": f"{recipe.model}:{file}"}
    else:
        flags = {"hf-repo": recipe.model, "hf-file": file}
    if recipe.projector and is_local_path(recipe.projector):
        flags["mmproj"] = mounted(recipe.projector)
    elif recipe.projector and "model" in flags:
        flags["mmproj"] = f"{snapshot}/{recipe.projector}"
    elif "hf-repo" in flags and not recipe.projector:
        flags["mmproj-auto"] = False
    return flags, mounts


ENGINE = LlamaCpp()
