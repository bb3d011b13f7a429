"""Several models behind llama-server's own router, which starts one server for each section of a presets file."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from qwenstack.engines.activity import Ask, ModelState
from qwenstack.engines.argv import Flags, Syntax, dashed
from qwenstack.engines.llamacpp import ENGINE
from qwenstack.engines.llamacpp.launch import launch, model_source, template_files, versioned_flags
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.versions import build_number
from qwenstack.engines.parts import Router
from qwenstack.engines.values import MODEL_FOLDER, Launch
from qwenstack.findings import Finding
from qwenstack.recipe.members import about, members
from qwenstack.recipe.schema import Mount, Recipe

PRESETS = "/etc/qwenstack/models.ini"
_FIRST_WITH_SAFE_SWAPS = _FIRST_WITH_GUARDED_LIST = 11114
# These are about the port and not about a model. The router hands its own flags on, and they win over a preset's.
ROUTERS_OWN = re.compile(
    r"host|port|timeout|threads-http|path|api-prefix|api-key-file|(ssl|cors|models|log)-.+|(web)?ui(-.+)?"
)
# The file has no quoting: `;` and `#` start a comment, and spaces around a value are dropped.
_NOT_IN_A_VALUE = re.compile(r"[;#\r\n]|^[ \t]|[ \t]$")
_KEY = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
# Newer builds rewrite what follows a colon.
_SECTION = re.compile(r"[\w./+@-]+( [\w./+@-]+)*")
_STATES: dict[str, ModelState] = {"loaded": "ready", "sleeping": "asleep", "unloaded": "unloaded"}
_ENDING = "cleaning up before exit"


def router_launch(recipe: Recipe, syntax: Syntax, snapshot: str) -> Launch:
    models = members(recipe)
    single, sections, mounts, downloads = launch(models[0], syntax, snapshot), [], list[Mount](), False
    for number, model in enumerate(models, 1):
        flags, own_mounts = _flags_and_mounts(model, f"{MODEL_FOLDER}/{number}", syntax, snapshot)
        sections.append(_section(model, flags, syntax, snapshot))
        mounts += own_mounts
        downloads |= "hf-repo" in flags
    own = _routers_own(versioned_flags(models[0], syntax, snapshot))
    own |= {"models-preset": PRESETS, "models-max": str(recipe.loaded_models or 1)}
    # The router offers whatever it finds in the download cache too, with no settings and no regard for memory.
    env = ({} if downloads else {"LLAMA_CACHE": "/tmp/no-cached-models"}) | single.env
    argv = [*syntax.write(own, snapshot), *recipe.extra_args]
    templates = {path: text for model in models for path, text in template_files(model).items()}
    files = {PRESETS: "\n".join(sections)} | templates
    return Launch(argv, env, single.port, mounts + recipe.container.mounts, single.health, files)


def _routers_own(flags: Flags) -> Flags:
    return {name: value for name, value in flags.items() if ROUTERS_OWN.fullmatch(name) and value is not None}


def _flags_and_mounts(model: Recipe, folder: str, syntax: Syntax, snapshot: str) -> tuple[Flags, list[Mount]]:
    """Each model's files get a folder of their own, and names that the presets file can hold."""
    source, mounts = model_source(model, lambda name: f"{folder}/{_NOT_IN_A_VALUE.sub('_', name)}")
    flags = versioned_flags(model, syntax, snapshot) | source | {"alias": ",".join(model.served_names[1:]) or None}
    if model.chat_template:
        mounts.append(Mount(source=model.chat_template, target=f"{folder}/chat-template.jinja"))
        flags["chat-template-file"] = mounts[-1].target
    return {name: value for name, value in flags.items() if not ROUTERS_OWN.fullmatch(name)}, mounts


def _section(model: Recipe, flags: Flags, syntax: Syntax, snapshot: str) -> str:
    written = (syntax.write({name: value}, snapshot) for name, value in flags.items())
    lines = (f"{words[0].lstrip('-')} = {words[1] if words[1:] else 'true'}\n" for words in written if words)
    return f"[{model.served_name}]\n{''.join(lines)}"


def router_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    models, syntax, snapshot = members(recipe), ENGINE.dialect.syntax, settings.version.snapshot
    shared = _routers_own(versioned_flags(models[0], syntax, snapshot))
    for model in models:
        yield from (about(recipe, model, found) for found in _unwritable(model, shared, syntax, snapshot))
    for model in (model for model in models if model.served_task != "chat"):
        cause = f"{model.served_name} would push the chat model out whenever it is asked to {model.served_task}."
        yield Finding(
            "error", cause, "Use --with embeddings,rerank, or give it a stack of its own.", code="several-models"
        )
    names = Counter(name for model in models for name in {model.served_name, *model.served_names})
    for name in (name for name, count in names.items() if count > 1):
        yield Finding("error", f"Two models are called {name}.", "Rename one of them.", code="duplicate-model")
    for flag in {"models-preset", "models-max"}.intersection(shared):
        cause = f"{dashed(flag)} is set from more_models and loaded_models."
        yield Finding("error", cause, f"--set flags.{flag}=null", code="router-flag")
    if "monitoring" in recipe.addons:
        cause = "The router of several models has no /metrics of its own, and the dashboard follows one model."
        fix = "Leave monitoring out, or give the model to watch a stack of its own."
        yield Finding("error", cause, fix, code="several-models")
    build = build_number(settings.version) or _FIRST_WITH_SAFE_SWAPS
    if build < _FIRST_WITH_GUARDED_LIST and recipe.require_api_key is not False and "proxy" not in recipe.addons:
        cause = f"llama.cpp b{build} lists its models, with their command lines, without asking for the key."
        fix = f"Use an image from b{_FIRST_WITH_GUARDED_LIST} on, or add --with proxy."
        yield Finding("warning", cause, fix, code="open-model-list")
    if build < _FIRST_WITH_SAFE_SWAPS and (recipe.loaded_models or 1) < len(models):
        yield Finding(
            "warning",
            f"When llama.cpp b{build} unloads one model for another, it ends the requests that the first is answering.",
            f"Use an image from b{_FIRST_WITH_SAFE_SWAPS} on, or, if all fit: --set loaded_models={len(models)}",
            code="swap-ends-requests",
        )


def _unwritable(model: Recipe, shared: Flags, syntax: Syntax, snapshot: str) -> Iterator[Finding]:
    if not _SECTION.fullmatch(model.served_name):
        cause = "the router takes only letters, digits, spaces and . / + @ _ - in a model's first name."
        yield Finding("error", cause, "Put a plain name first; served_names can hold this one after it.", code="preset")
    for name, value in _flags_and_mounts(model, MODEL_FOLDER, syntax, snapshot)[0].items():
        words = syntax.write({name: value}, snapshot)
        if words and (words[2:] or not _KEY.fullmatch(words[0].lstrip("-")) or _NOT_IN_A_VALUE.search(words[-1])):
            yield Finding(
                "error",
                f"the router's presets file cannot hold the value of {dashed(name)}. It takes one value on one line, "
                "without ; or # and without spaces at its ends.",
                "Change the value, or move the flag to extra_args, which reach every model as they are.",
                code="preset",
            )
    own = _routers_own(versioned_flags(model, syntax, snapshot))
    for name in (name for name in shared | own if own.get(name) != shared.get(name)):
        cause = f"{dashed(name)} belongs to the router, so it cannot differ between models."
        yield Finding("error", cause, "Move it to the recipe's own `flags`.", code="router-flag")


def model_states(ask: Ask, log: Callable[[], str]) -> dict[str, ModelState]:
    """The list loads no model and wakes none."""
    listed = ask("/v1/models").get("data")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    return {str(entry.get("id")): _state(str(entry.get("id")), entry.get("status") or {}, log) for entry in entries}


def model_log(name: str, log: str) -> str:
    """The router puts each server's port before its lines."""
    port = re.match(r"\d+", latest := _since_start(name, log))
    return "".join(re.findall(rf"\[ *{port[0]}\] (.*\n?)", latest)) if port else ""


def _since_start(name: str, log: str) -> str:
    _, found, latest = log.rpartition(f"spawning server instance with name={name} on port ")
    return latest if found else ""


def _state(name: str, status: dict[str, object], log: Callable[[], str]) -> ModelState:
    """Older builds mislead twice. A server that gives up stays `loading`, and one killed to make room is `failed`."""
    if not status.get("failed") and status.get("value") != "loading":
        return _STATES.get(str(status.get("value")), "loading")
    latest = _since_start(name, log())
    was_ending = _ENDING in model_log(name, log())
    if not status.get("failed"):
        return "failed" if was_ending else "loading"
    was_slow_to_stop = re.search(rf"name={re.escape(name)} after .*timeout", latest)
    was_cut_short = f"name={name} is still loading, force-killing" in latest and not was_ending
    return "unloaded" if was_slow_to_stop or was_cut_short else "failed"


class LlamaRouter(Router[LlamaSettings]):
    findings = staticmethod(router_findings)
    model_states = staticmethod(model_states)
    model_log = staticmethod(model_log)


PART = LlamaRouter()
