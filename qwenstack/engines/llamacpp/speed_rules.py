"""Drafting, the tensor split mode and the expert cache: which builds and which models have them."""

from collections.abc import Iterator

from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.versions import build_number
from qwenstack.facts.models.shape import Model
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import BLOCK_METHODS, drafts_of
from qwenstack.recipe.schema import Recipe

_FIRST_WITH_TENSOR_MODE = 8738
_FIRST_WITH_DRAFTS = 9180
_FIRST_SEEN_WITH_DFLASH = 10066
_FIRST_WITH_EXPERT_CACHE = 11718
_FIRST_WITH_QUICK_NGRAMS = 12316
_NO_DRAFTS = "--set speculative_tokens=0"
_NO_EXPERT_CACHE = "--set flags.moe-cache-mib=null"
_LAYER_MODE = "--set flags.split-mode=layer"


def has_expert_cache(settings: LlamaSettings) -> bool:
    return (build_number(settings.version) or _FIRST_WITH_EXPERT_CACHE) >= _FIRST_WITH_EXPERT_CACHE


def has_quick_ngrams(settings: LlamaSettings) -> bool:
    """Whether n-gram drafts cost nothing where they miss. Earlier builds are reported to slow all other text."""
    return (build_number(settings.version) or _FIRST_WITH_QUICK_NGRAMS) >= _FIRST_WITH_QUICK_NGRAMS


def build_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    def too_old(first: int, feature: str, fix: str, code: str) -> Iterator[Finding]:
        if (build := build_number(settings.version)) and build < first:
            cause = f"llama.cpp has {feature} from b{first}, and {recipe.image} is built from b{build}."
            fix += ", or use a newer image."
            yield Finding("error" if settings.version.certain else "warning", cause, fix, code=code)

    method = drafts_of(recipe).method
    if method in BLOCK_METHODS:
        yield from too_old(_FIRST_SEEN_WITH_DFLASH, f"{method} drafters", _NO_DRAFTS, "drafter-unsupported")
    if method in BLOCK_METHODS and settings.split_mode == "tensor":
        cause = "llama.cpp is reported to abort with this kind of drafter in the tensor split mode."
        yield Finding("warning", cause, f"{_LAYER_MODE}, or --set drafting=mtp", code="split-mode-tensor")
    if drafts_of(recipe).methods and settings.parallel > 1 and settings.streams == 1 and recipe.parallel:
        cause = "With several slots in one cache, drafting is reported to abort llama.cpp."
        yield Finding("warning", cause, "--set drafting=none, or --set parallel=1", code="drafts-in-shared-cache")
    if settings.draft_tokens and not settings.fork:
        yield from too_old(_FIRST_WITH_DRAFTS, "multi-token prediction", _NO_DRAFTS, "mtp-unsupported")
    if settings.draft_tokens and settings.fork and not settings.fork.drafts:
        yield Finding(
            "error" if settings.version.certain else "warning",
            f"There is no multi-token prediction in {settings.fork.title} at its pinned commit.",
            f"{_NO_DRAFTS}, or name a newer source that has it: --set build_ref=REF",
            code="mtp-unsupported",
        )
    if settings.split_mode == "tensor":
        yield from too_old(_FIRST_WITH_TENSOR_MODE, "the tensor split mode", _LAYER_MODE, "split-mode-tensor")
    if settings.expert_cache_mib:
        yield from too_old(_FIRST_WITH_EXPERT_CACHE, "an expert cache", _NO_EXPERT_CACHE, "expert-cache-unsupported")
        if not recipe.uses_gpu:
            yield Finding("error", "The expert cache needs a GPU.", _NO_EXPERT_CACHE, code="expert-cache")
        elif settings.split_mode == "tensor":
            cause = "llama.cpp refuses an expert cache in the tensor split mode."
            yield Finding("error", cause, f"{_LAYER_MODE}, or {_NO_EXPERT_CACHE}", code="expert-cache")


def model_findings(recipe: Recipe, settings: LlamaSettings, model: Model) -> Iterator[Finding]:
    first_draft_layer = f"blk.{model.shape.layers}."
    has_layers = any(name.startswith(first_draft_layer) for name in model.tensors)
    if settings.draft_tokens and not settings.has_draft_model and not has_layers:
        from qwenstack.engines.known_models import repository_with_drafts  # `render` needs none of the models' data

        other = repository_with_drafts(recipe.model)
        fix = (
            f"use the files that keep it: --set model={other}"
            if other
            else "name a file that holds it: --set drafter=FILE"
        )
        cause = f"This file of {recipe.model} has no multi-token prediction layer, so it cannot draft tokens."
        yield Finding("error", cause, f"{_NO_DRAFTS}, or {fix}", code="no-mtp-layers")
    if settings.expert_cache_mib and not model.shape.experts:
        cause = f"{recipe.model} has no experts, and llama.cpp refuses an expert cache for such a model."
        yield Finding("error", cause, _NO_EXPERT_CACHE, code="expert-cache")
