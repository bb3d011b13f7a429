"""Rules that hold for every engine."""

import difflib
import ipaddress
import os
from collections.abc import Iterator

from qwenstack.engines.argv import dashed
from qwenstack.engines.base import Engine
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE

_CONTEXT_EXTENDERS = {"rope-scaling", "rope-scale", "rope-freq-scale", "hf-overrides", "VLLM_ALLOW_LONG_MAX_MODEL_LEN"}


def shared_rules(engine: Engine, recipe: Recipe) -> Iterator[Finding]:
    version = engine.version(recipe)
    if not version.certain:
        yield Finding(
            "warning",
            f"The {engine.title} version of {recipe.image} is unknown; flags are spelt as for {version.label}.",
            f"--set engine_version=VERSION, or check the flags: qwenstack verify {recipe.image} --recipe RECIPE",
            code="unknown-version",
        )
    yield from _flag_rules(engine, recipe)
    yield from _cache_type_rules(engine, recipe)
    per_request = engine.request_context(recipe) or 0
    if per_request > (recipe.model_context or per_request) and not _CONTEXT_EXTENDERS & {*recipe.flags, *recipe.env}:
        yield Finding(
            "error",
            f"A context of {per_request} tokens is above the model's {recipe.model_context}.",
            f"--set context={recipe.model_context}, or extend the model with the engine's YaRN flags.",
            code="context-above-model",
        )


def _flag_rules(engine: Engine, recipe: Recipe) -> Iterator[Finding]:
    version = engine.version(recipe)
    for name, value in recipe.flags.items():
        flag = engine.catalog.flags.get(name)
        if flag is None:
            nearest = difflib.get_close_matches(dashed(name), engine.catalog.spellings, n=1, cutoff=0.8)
            yield Finding(
                "warning",
                f"No known {engine.title} has the flag {dashed(name)}. It is passed on as it is.",
                f"Did you mean {nearest[0]}?" if nearest else "Check its spelling in the engine's --help.",
                code="unknown-flag",
            )
        elif not flag.spelling(version.snapshot) and (value is not False or flag.negations):
            versions = next(iter(flag.names.values())).replace(" ", ", ")
            yield Finding(
                "warning",
                f"{engine.title} {version.snapshot} has no flag {dashed(name)}; it is in {versions}.",
                "Remove the flag, or use an image that has it.",
                code="flag-not-in-version",
            )


def _cache_type_rules(engine: Engine, recipe: Recipe) -> Iterator[Finding]:
    version = engine.version(recipe)
    allowed = engine.catalog.cache_types[version.snapshot]
    anywhere = {kind for kinds in engine.catalog.cache_types.values() for kind in kinds}
    # Somebody else's image may be a fork with types of its own, whatever version its tag names.
    is_listed = bool(
        engine.official_image in recipe.image or ((recipe.build or recipe.engine_version) and version.certain)
    )
    for field in ("kv_cache_type", "cache_type_k", "cache_type_v"):
        kind = getattr(recipe, field)
        # The fork's types on a stock image have a rule of their own, with a better fix.
        if kind is None or kind in allowed or kind in engine.catalog.cache_types.get("turboquant", []):
            continue
        if not is_listed:
            cause = f"{field}: {kind} is no cache type of {engine.title} {version.snapshot}. It is passed on as it is."
            yield Finding("warning", cause, "Check that this image has it.", code="unsupported-cache-type")
            continue
        is_sure = kind not in anywhere or (version.certain and version.label == version.snapshot)
        yield Finding(
            "error" if is_sure else "warning",
            f"{field}: {engine.title} {version.label} has no cache type {kind}.",
            f"Use one of: {', '.join(allowed)}.",
            code="unsupported-cache-type",
        )


def exposure(recipe: Recipe) -> list[Finding]:
    """What opening the recipe's port risks, given the key in this environment."""
    if ipaddress.ip_address(recipe.bind).is_loopback:
        return []
    if not (recipe.require_api_key or (recipe.require_api_key is None and os.environ.get(API_KEY_VARIABLE))):
        return [
            Finding(
                "warning",
                f"The port is open on {recipe.bind} without an API key, and Docker's published ports bypass ufw.",
                f"Export {API_KEY_VARIABLE} and add --set require_api_key=true, or --set bind=127.0.0.1.",
                code="open-without-key",
            )
        ]
    if recipe.engine == "vllm" and "proxy" not in recipe.addons:
        cause = "vLLM's API key does not guard /invocations, which runs inference too."
        return [Finding("warning", cause, "Add --with proxy.", code="open-invocations")]
    return []
