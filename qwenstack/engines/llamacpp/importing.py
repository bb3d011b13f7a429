"""How people start llama-server."""

import re
from collections.abc import Mapping
from typing import ClassVar

from qwenstack.engines.argv import Flags
from qwenstack.engines.importer import Importer, Note, Start
from qwenstack.engines.llamacpp import ENGINE
from qwenstack.engines.llamacpp.router import ROUTERS_OWN
from qwenstack.engines.llamacpp.settings import ALL_LAYERS
from qwenstack.engines.llamacpp.versions import forks
from qwenstack.engines.values import Fields, image_tag, list_flag
from qwenstack.facts.models.gguf_names import is_gguf
from qwenstack.recipe.drafting import BLOCK_METHODS
from qwenstack.recipe.schema import Recipe

_SWITCH_WORDS = dict.fromkeys(("1", "true", "enabled"), "on") | dict.fromkeys(("0", "false", "disabled"), "off")
_NO_BUDGET = "-1"
_DEFAULT_DEPTH = "3"
_DRAFTER_METHODS = {"draft-simple": "draft-model"} | {
    f"draft-{name}": name for name in ("mtp", "eagle3", *BLOCK_METHODS)
}


class LlamaCppImporter(Importer):
    engine = ENGINE
    command = "llama-server"
    command_pattern = r"llama-server(?:\.exe)? +[-\\^`]"
    name_pattern = r"llama[._-]?(?:cpp|server)"
    relatives = ("llama-cli", "llama-bench", "llama_cpp.server")
    working_folder = "/app"
    default_host = "127.0.0.1"
    model_flags = ("model", "hf-repo", "hf-file", "model-url")
    router_flags = frozenset({"models-dir", "models-preset", "models-max"})
    hub_flag = "hf-repo"
    template_flag = "chat-template-file"
    projector_flag = "mmproj"
    drafter_flag = "model-draft"
    log_flag = "log-file"
    key_flags = ("api-key", "api-key-file")
    key_variables = (ENGINE.key_variable, "LLAMA_ARG_API_KEY")
    cache_variables = ("LLAMA_CACHE",)
    variable_prefix = "LLAMA_ARG_"
    text_flags = frozenset({"api-prefix", "alias", "override-tensor"})
    written_flags = frozenset({"slot-save-path", "log-prompts-dir"})
    rewritten_flags = frozenset(
        {"mmap", "mlock", "direct-io", "load-mode", "reasoning", "spec-type", "spec-draft-n-max"}
    )
    once_switches = frozenset({"flash-attn"})
    spark_keys: ClassVar[Mapping[str, str]] = {"max_model_len": "ctx-size", "served_model_name": "alias"}

    def start_by(self, program: str | None, word: str, rest: list[str]) -> Start | None:
        if program == "llama" and rest[:1] in (["serve"], ["server"]):
            return Start([word, rest[0]], rest[1:])
        is_server = re.fullmatch(r"(?:ik[_-])?llama-server(?!.*\.(?:log|pid|service)$)[\w.-]*", program or "")
        return Start([word], rest) if is_server else None

    def start_in_image(self, argv: list[str]) -> Start | None:
        return Start(["/app/llama-server"], argv[1:]) if argv[:1] in (["--server"], ["-s"]) else None

    def other_images(self) -> list[Fields]:
        before_load_mode = {"image": f"{ENGINE.official_image}:server-cuda-b9246"}
        return [
            {"build": ENGINE.name},
            before_load_mode,
            *({"build": fork.name} for fork in forks().values() if fork.build),
        ]

    def host_container(self, fields: Fields) -> Fields:
        locks = "mlock" in str(fields.get("load_mode"))
        return {"ulimits": {"memlock": -1}, "capabilities": ["IPC_LOCK"]} if locks else {}

    def shared_memory(self, fields: Fields) -> str | None:
        return "1gb" if fields["flags"].get("split-mode") in ("tensor", "graph") else None

    def is_about_the_port(self, flag: str) -> bool:
        return ROUTERS_OWN.fullmatch(flag) is not None

    def is_general_name(self, program: str | None) -> bool:
        return program in {"server", None}

    def is_model_file(self, word: str) -> bool:
        return is_gguf(word)

    def starts_server(self, image: str) -> bool:
        return super().starts_server(image) and not image_tag(image).startswith(("full", "light"))

    def take_hub_model(self, flags: Flags) -> Fields | None:
        is_url = str(flags.get("model-url")).startswith("https://huggingface.co/")
        if not is_url and "hf-repo" not in flags:
            return None
        flags.pop("model", None)  # it only says where to store the download
        return {"model": flags.pop("model-url")} if is_url else {}

    def take_fields(self, flags: Flags, env: dict[str, str], located: Fields, note: Note) -> Fields:
        """llama.cpp fetches a Hub model's projector unless told not to. A recipe has it the other way round."""
        if "hf-repo" in flags and "projector" not in located:
            if flags.get("mmproj-auto") is False:
                del flags["mmproj-auto"]
            elif "mmproj-auto" not in flags:
                note(
                    "-hf also loads the repository's vision projector, if it has one; the recipe is for text only.",
                    "For images, add `projector:` with that file's name.",
                    severity="info",
                )
        return {}

    def take_drafting(self, flags: Flags) -> Fields:
        kind, *others = list_flag(flags, "spec-type") or [""]
        if kind not in _DRAFTER_METHODS or others not in ([], ["ngram-mod"]):
            return {}
        del flags["spec-type"]
        methods = [_DRAFTER_METHODS[kind], *(["ngram"] if others else [])]
        return {"drafting": methods, "speculative_tokens": flags.pop("spec-draft-n-max", _DEFAULT_DEPTH)}

    def kept_defaults(self, recipe: Recipe) -> Fields:
        """`thinking: false` also sets a budget of 0, which would stop a request that asks for thinking."""
        is_open = recipe.thinks is False and "reasoning-budget" not in recipe.flags
        return {"flags": {"reasoning-budget": _NO_BUDGET}} if is_open else {}

    def meaning(self, flags: Flags) -> Flags:
        same = {"reasoning-budget": _NO_BUDGET, "reasoning": "auto", "threads-batch": flags.get("threads")} | flags
        if same.pop("cpu-moe", None):
            same["n-cpu-moe"] = str(ALL_LAYERS)
        if same.get("n-gpu-layers") == "all":
            same["n-gpu-layers"] = str(ALL_LAYERS)
        for name in same.keys() & {"flash-attn", "reasoning"}:
            same[name] = _SWITCH_WORDS.get(str(same[name]), same[name])
        return same


PART = LlamaCppImporter()
