"""A recipe as llama-server's command line. That program is the images' entrypoint."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from qwenstack.engines.argv import Flags, Syntax, json_object, json_text
from qwenstack.engines.hazards import without_open_switches
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, is_on
from qwenstack.engines.values import (
    HUB_CACHE,
    MODEL_FOLDER,
    Launch,
    field_flags,
    inline_template,
    list_flag,
    shared_mounts,
    template_path,
)
from qwenstack.engines.weights import is_pinned, projector_of
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.recipe.drafting import drafter_of, drafts_of
from qwenstack.recipe.locations import DEFAULT_REVISION, repository_folder
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import Mount, Recipe, is_local_path

PORT = 8080
TEMPLATE_VARIABLES = "chat-template-kwargs"
FIELDS = {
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
    "idle_unload": "sleep-idle-seconds",
}
_OLD_LOAD_FLAGS: dict[str | None, Flags] = {
    "none": {"mmap": False},
    "mmap": {"mmap": True},
    "mlock": {"mmap": False, "mlock": True},
    "mmap+mlock": {"mlock": True},
    "dio": {"direct-io": True},
}
LONGEST_PASSAGE = 2048
_THE_HUB = "https://huggingface.co"
_DRAFT_TYPES = {"ngram": "ngram-mod", "draft-model": "draft-simple"}
_SAMPLING_FLAGS = {"temperature": "temp", "repetition_penalty": "repeat-penalty"}


def server_flags(recipe: Recipe) -> Flags:
    flags, _ = model_source(recipe)
    # The server's own defaults are its loopback, which no published port reaches, and a port that has moved.
    flags |= {"alias": ",".join(recipe.served_names or [recipe.name]), "host": "0.0.0.0", "port": str(PORT)}
    flags |= field_flags(recipe, FIELDS) | {
        "threads-batch": recipe.threads and str(recipe.threads),
        "reasoning": {None: None, True: "on", False: "off"}[recipe.thinks],
        "reasoning-budget": "0" if recipe.thinks is False else None,
        "chat-template-file": template_path(recipe, template_files(recipe)),
    }
    if recipe.context and is_on(recipe.flags.get("fit", False)):
        flags["fit-ctx"] = str(recipe.context)
    if recipe.cpu_experts == ALL_LAYERS:
        flags |= {"n-cpu-moe": None, "cpu-moe": True}
    flags |= dict.fromkeys(_OLD_LOAD_FLAGS.get(recipe.load_mode, ()))  # their place, for a build that needs them
    if depth := drafts_of(recipe).depth:
        flags["spec-draft-n-max"] = str(depth)
    for key, value in recipe.sampling_values.items():
        flags[_SAMPLING_FLAGS.get(key, key.replace("_", "-"))] = str(value)
    flags |= _task_flags(recipe) | recipe.flags
    flags["spec-type"] = ",".join(_draft_types(recipe, list_flag(flags, "spec-type"))) or None
    if recipe.effort:  # as a variable of the template, which builds without --reasoning-effort take too
        variables = json_object(TEMPLATE_VARIABLES, flags.get(TEMPLATE_VARIABLES) or "{}")
        flags[TEMPLATE_VARIABLES] = json_text(variables | {"reasoning_effort": recipe.effort})
        flags["reasoning-effort"] = None
    if "monitoring" in recipe.addons:
        flags["metrics"] = True
    return flags


def _task_flags(recipe: Recipe) -> Flags:
    if recipe.served_task == "chat":
        return {}
    # A text is refused unless it fits one pass.
    one_pass = str(recipe.ubatch_size or min(recipe.context or LONGEST_PASSAGE, LONGEST_PASSAGE))
    flags: Flags = {"batch-size": str(recipe.batch_size or one_pass), "ubatch-size": one_pass}
    if recipe.served_task == "rerank":
        return flags | {"rerank": True}
    return flags | {"embedding": True, "pooling": recipe.family.pooling or None}


def _draft_types(recipe: Recipe, by_flag: Sequence[str]) -> Sequence[str]:
    """The recipe's methods in llama.cpp's words. Where the keys say nothing, the recipe's own flag holds."""
    if named := [_DRAFT_TYPES.get(method, f"draft-{method}") for method in drafts_of(recipe).methods]:
        return named
    if recipe.drafting:
        return []
    return [kind for kind in by_flag if recipe.speculative_tokens != 0 or not kind.startswith("draft-")]


def template_files(recipe: Recipe) -> dict[str, str]:
    """llama-server hands late instructions to the template as they come, and Qwen's own refuse or drop them."""
    if {"chat-template", "chat-template-file"} & recipe.flags.keys() or recipe.flags.get("jinja") is False:
        return {}
    return inline_template(recipe, recipe.family.template if recipe.repair_template else "")


def versioned_flags(recipe: Recipe, syntax: Syntax, snapshot: str) -> Flags:
    flags = server_flags(recipe)
    if not syntax.catalog.flags["load-mode"].spelling(snapshot):
        flags |= {"load-mode": None} | _OLD_LOAD_FLAGS.get(recipe.load_mode, {})
    return flags


def launch(recipe: Recipe, syntax: Syntax, snapshot: str) -> Launch:
    flags = versioned_flags(recipe, syntax, snapshot)
    env = (recipe.gpu_backend.pci_order if recipe.uses_gpu else {}) | without_open_switches(recipe)
    health = ["curl", "-fsS", "--noproxy", "*", f"http://127.0.0.1:{PORT}/health"]
    argv = [*syntax.write(flags, snapshot), *recipe.extra_args]
    return Launch(argv, env, PORT, model_source(recipe)[1] + shared_mounts(recipe), health, template_files(recipe))


def _in_model_folder(name: str) -> str:
    return f"{MODEL_FOLDER}/{name}"


def _snapshot(weights: Recipe) -> str:
    return f"{HUB_CACHE}/{repository_folder(weights.model)}/snapshots/{weights.revision}"


def _borrowed_projector_flags(projector: Recipe) -> Flags:
    if is_pinned(projector):
        return {"mmproj": f"{_snapshot(projector)}/{projector.model_file}"}
    hub, revision = projector.env.get("HF_ENDPOINT", _THE_HUB).rstrip("/"), projector.revision or DEFAULT_REVISION
    return {"mmproj-url": f"{hub}/{projector.model}/resolve/{revision}/{projector.model_file}"}


def model_source(recipe: Recipe, target: Callable[[str], str] = _in_model_folder) -> tuple[Flags, list[Mount]]:
    """The flags that name the model, its projector and its drafter, and their local files, each mounted at `target`."""
    mounts: list[Mount] = []

    def mounted(path: str) -> str:
        parts = [Mount(source=part, target=target(PurePosixPath(part).name)) for part in split_parts(path)]
        mounts.extend(parts)
        return parts[0].target

    file = recipe.model_file
    snapshot = _snapshot(recipe)
    flags: Flags
    if recipe.model_is_local:
        flags = {"model": mounted(f"{recipe.model}/{file}" if file and not is_gguf(recipe.model) else recipe.model)}
    elif file and is_pinned(recipe):
        # --hf-repo always follows the main branch, so a pinned file is read from where `pull` put it.
        flags = {"model": f"{snapshot}/{split_parts(file)[0]}"}
    elif file and not is_gguf(file):
        flags = {"hf-repo": f"{recipe.model}:{file}"}
    else:
        flags = {"hf-repo": recipe.model, "hf-file": file and split_parts(file)[0]}
    projector = projector_of(recipe)
    if projector and is_local_path(projector):
        flags["mmproj"] = mounted(projector)
    elif borrowed := borrowed_projector(recipe):
        flags |= _borrowed_projector_flags(borrowed)
    elif projector and "model" in flags:
        flags["mmproj"] = f"{snapshot}/{projector}"
    elif "hf-repo" in flags and not projector:
        flags["mmproj-auto"] = False
    if drafter := drafter_of(recipe):
        source, drafter_mounts = model_source(drafter, lambda name: target(f"drafter/{name}"))
        # With a repository, --model-draft names a file in it.
        flags |= {"hf-repo-draft": source.get("hf-repo"), "model-draft": source.get("model", source.get("hf-file"))}
        mounts += drafter_mounts
    return flags, mounts
