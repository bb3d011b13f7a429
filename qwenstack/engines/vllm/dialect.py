"""vLLM's flags and versions, and the flags that do not map one to one to recipe keys."""

import re

from qwenstack.engines.argv import Flags, json_object, json_text
from qwenstack.engines.dialect import Dialect, keep_as_flag
from qwenstack.engines.values import Fields, version_number
from qwenstack.engines.vllm import ENGINE, launch
from qwenstack.engines.vllm.settings import VllmSettings, read_count, resolve
from qwenstack.facts.families import family_of
from qwenstack.recipe.drafting import DRAFTING_KEYS
from qwenstack.recipe.schema import Recipe
from qwenstack.recipe.values import is_yes, parse_methods

_MTP_NAMES = {"mtp", "qwen3_next_mtp", "qwen3_5_mtp"}


class VllmDialect(Dialect[VllmSettings]):
    engine = ENGINE
    port = launch.PORT
    fields = launch.FIELDS
    argparse = True
    help_flag = "--help=all"
    resolve = staticmethod(resolve)

    def flags(self, recipe: Recipe) -> Flags:
        return launch.server_flags(recipe, self.version(recipe))

    def snapshot_for(self, label: str) -> str | None:
        if not re.match(r"v?\d+\.\d+", label):
            return None
        older = [known for known in self.catalog.versions if version_number(known)[:2] <= version_number(label)[:2]]
        return older[-1] if older else self.catalog.versions[0]

    def giving_way(self, built_in: Fields, inherited: Fields, layer: Fields) -> Fields:
        """Drafting and the prefix cache exclude each other, and the parsers follow the model."""
        changes: Fields = {"flags": _parsers_for_model(inherited, layer)}
        by_key = layer.get("drafter") or parse_methods(layer.get("drafting") or "none") != ["none"]
        drafts = by_key or str(layer.get("speculative_tokens") or 0) != "0" or layer["flags"].get("speculative-config")
        if drafts and "prefix_caching" in built_in:
            changes["prefix_caching"] = None
        elif is_yes(layer.get("prefix_caching")) and built_in.keys() & DRAFTING_KEYS:
            changes["speculative_tokens"] = 0
        return changes

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        keep_as_flag(flags, fields, "context", "max-model-len", r"auto|-1")
        for name in ("max-model-len", "max-num-batched-tokens"):
            if count := read_count(flags.get(name)):
                flags[name] = str(count)
        if "served-model-name" in flags:
            names = flags.pop("served-model-name")
            fields["served_names"] = [names] if isinstance(names, str) else names
        if flags.get("speculative-config") is not None:
            config = json_object("speculative-config", flags["speculative-config"])
            if "num_speculative_tokens" in config:
                fields["speculative_tokens"] = config.pop("num_speculative_tokens")
            if str(config.get("method")) in _MTP_NAMES:
                config["method"] = "mtp"
            is_plain = config in ({}, {"method": "mtp"}) and "speculative_tokens" in fields
            flags["speculative-config"] = None if is_plain else json_text(config)
        elif "speculative-config" in flags:
            fields["speculative_tokens"] = None
        if flags.get("default-chat-template-kwargs") is not None:
            arguments = json_object("default-chat-template-kwargs", flags["default-chat-template-kwargs"])
            if "enable_thinking" in arguments:
                fields["thinking"] = arguments.pop("enable_thinking")
            flags["default-chat-template-kwargs"] = json_text(arguments) if arguments else None
        if flags.get("override-generation-config") is not None:
            json_object("override-generation-config", flags["override-generation-config"])


def _parsers_for_model(inherited: Fields, layer: Fields) -> Flags:
    if not ("model" in inherited and "model" in layer):
        return {}
    old, new = family_of(str(inherited["model"])), family_of(str(layer["model"]))
    if not (old.names and new.names):
        return {}
    swaps = {
        "tool-call-parser": (old.tool_parser, new.tool_parser),
        "reasoning-parser": (old.reasoning_parser, new.reasoning_parser if new.reasons else None),
    }
    return {flag: after for flag, (before, after) in swaps.items() if inherited.get("flags", {}).get(flag) == before}


PART = VllmDialect()
