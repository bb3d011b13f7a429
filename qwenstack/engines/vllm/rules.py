"""Settings of vLLM that are known to fail, and risky ones."""

import re
from collections.abc import Iterator

from qwenstack.engines.parts import Rules
from qwenstack.engines.risks import foretold
from qwenstack.engines.rules import cache_type_rule
from qwenstack.engines.values import ReadConfig
from qwenstack.engines.vllm import ENGINE
from qwenstack.engines.vllm.quantization_rules import forced_method_findings
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.gguf_names import is_gguf
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import drafts_of
from qwenstack.recipe.schema import Recipe

# A hybrid model's cache block grows to hold its recurrent state: 2096 to 2160 tokens with an 8-bit cache.
_SMALLEST_BATCH_WITH_PREFIX_CACHING = 2096


def _findings(recipe: Recipe, settings: VllmSettings) -> Iterator[Finding]:
    version, family = settings.version, recipe.family
    yield from cache_type_rule(ENGINE, recipe, version, "kv_cache_type", settings.cache_type)
    if is_gguf(recipe.model) or re.search(r"[-_]gguf($|:)", recipe.model, re.IGNORECASE):
        yield foretold(ENGINE, "gguf-on-vllm", "error")
    if settings.quantization == "awq" and settings.dtype in {"bfloat16", "auto"} and settings.is_before(0, 35):
        yield foretold(ENGINE, "awq-dtype", "error" if version.certain and settings.dtype == "bfloat16" else "warning")
    if len(methods := drafts_of(recipe).methods) > 1 and settings.draft_method != "ngram":
        cause = f"vLLM drafts by one method at a time, and the recipe names {' and '.join(methods)}."
        yield Finding("error", cause, f"--set drafting={methods[0]}, or --set drafting=ngram", code="two-draft-methods")
    if settings.draft_method == "dflash" and settings.is_before(0, 28) and version.certain:
        cause = f"vLLM {version.label} is older than the first that is reported to run DFlash2 drafters."
        yield Finding("warning", cause, "--set image=vllm/vllm-openai:v0.28.0", code="drafter-unsupported")
    if re.search(r"Qwen/Qwen3-(VL-)?Reranker", recipe.model) and not settings.replaces_config:
        cause = "On vLLM this reranker needs an override of its config, and clients that wrap each text in its prompt."
        yield Finding("error", cause, "Use the recipe qwen3-reranker, which needs neither.", code="reranker-prompt")
    if family.hybrid:
        yield from _hybrid_findings(settings, family.title)
    fix = f"-- --tool-call-parser {family.tool_parser}"
    if settings.tool_parser in family.wrong_tool_parsers:
        cause = f"The {settings.tool_parser} tool parser cannot read {family.title}'s tool calls."
        yield Finding("warning", cause, fix, code="tool-parser")
    if settings.calls_tools and not settings.tool_parser:
        yield Finding("error", "--enable-auto-tool-choice needs a --tool-call-parser.", fix, code="tool-parser-missing")
    if settings.presence_penalty and settings.is_before(0, 35):
        yield Finding(
            "info",
            f"vLLM {version.label} takes no presence penalty as a server default; the other sampling settings apply.",
            "Send presence_penalty with each request.",
            code="presence-penalty-ignored",
        )
    if settings.old_attention_variable is not None:
        yield Finding(
            "warning",
            "vLLM no longer reads VLLM_ATTENTION_BACKEND.",
            f"-- --attention-backend {settings.old_attention_variable}",
            code="removed-variable",
        )


def _drafts_beside_cache(settings: VllmSettings) -> Finding:
    """The cache can keep a recurrent state that holds rejected drafts. No version has been shown to be free of that."""
    return Finding(
        "error",
        f"On a hybrid model, drafting with prefix caching is reported to corrupt answers, and vLLM "
        f"{settings.version.label} is not shown to be safe from it.",
        "Keep one. For agents: --set speculative_tokens=0. For one-shot chat: --set prefix_caching=false.",
        code="mtp-with-prefix-caching",
    )


def _checkpoint_findings(recipe: Recipe, settings: VllmSettings, read: ReadConfig) -> Iterator[Finding]:
    yield from forced_method_findings(recipe, settings, read)
    # A name may not give a hybrid model away, but its config does.
    is_undecided = settings.caches_prefixes and settings.draft_tokens and not recipe.family.names
    if is_undecided and re.search(r"linear_attention|mamba|full_attention_interval", str(read("config.json"))):
        yield _drafts_beside_cache(settings)


def _hybrid_findings(settings: VllmSettings, family: str) -> Iterator[Finding]:
    if settings.caches_prefixes and settings.draft_tokens:
        yield _drafts_beside_cache(settings)
    if settings.caches_prefixes and settings.batch < _SMALLEST_BATCH_WITH_PREFIX_CACHING:
        yield foretold(ENGINE, "batched-tokens-below-block-size", "warning", block=_SMALLEST_BATCH_WITH_PREFIX_CACHING)
    if settings.cache_type.startswith("turboquant") and settings.version.snapshot == "0.20.0":
        yield Finding(
            "warning",
            f"vLLM {settings.version.label} refuses turboquant caches for hybrid models such as {family}.",
            "Use v0.22.1 or later, or --set kv_cache_type=fp8.",
            code="turboquant-hybrid",
        )


class VllmRules(Rules[VllmSettings]):
    oldest_capability = 75
    architecture_flags = frozenset({"hf-overrides", "hf-config-path", "model-impl", "model-class-overrides"})
    of_recipe = staticmethod(_findings)
    of_checkpoint = staticmethod(_checkpoint_findings)


PART = VllmRules()
