"""Rules that hold for every engine."""

import difflib
from collections.abc import Iterator

from qwenstack.engines.argv import dashed
from qwenstack.engines.backends import backend_rules
from qwenstack.engines.base import Engine
from qwenstack.engines.numbers import number_rules
from qwenstack.engines.values import Settings, Version
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import drafts_of
from qwenstack.recipe.schema import Recipe


def shared_rules(engine: Engine, recipe: Recipe, settings: Settings) -> Iterator[Finding]:
    yield from backend_rules(engine, recipe)
    if recipe.effort and (fault := recipe.family.effort_fault(recipe.effort)):
        yield Finding("error", *fault, code="no-such-effort")
    if not engine.has("dialect"):
        return
    version = settings.version
    if not version.certain:
        yield Finding(
            "warning",
            f"The {engine.title} version of {recipe.image} is unknown; flags are spelt as for {version.label}.",
            f"--set engine_version=VERSION, or check the flags: qwenstack verify {recipe.image} --recipe RECIPE",
            code="unknown-version",
        )
    yield from _drafter_rules(recipe)
    if recipe.vision and "projector" in engine.keys and recipe.model_is_local and not recipe.projector:
        cause = f"`vision` needs one projector, an mmproj file, and there is none or several beside {recipe.model}."
        yield Finding("error", cause, "--set projector=PATH, or --set vision=false", code="model-file-missing")
    yield from _flag_rules(engine, recipe, version)
    yield from number_rules(engine, recipe)
    per_request = settings.request_context or 0
    if per_request > (recipe.model_context or per_request) and not settings.extends_context:
        yield Finding(
            "error",
            f"A context of {per_request} tokens is above the model's {recipe.model_context}.",
            f"--set context={recipe.model_context}, or extend the model with the engine's YaRN flags.",
            code="context-above-model",
        )


def _drafter_rules(recipe: Recipe) -> Iterator[Finding]:
    if (method := drafts_of(recipe).method) not in (None, "mtp") and not recipe.drafter:
        cause = f"The drafting method {method} needs a drafter that was trained for this model."
        yield Finding("error", cause, "--set drafter=OWNER/NAME, or a path", code="drafter-missing")


def _flag_rules(engine: Engine, recipe: Recipe, version: Version) -> Iterator[Finding]:
    for name, value in recipe.flags.items():
        flag = engine.dialect.catalog.flags.get(name)
        if flag is None:
            nearest = difflib.get_close_matches(dashed(name), engine.dialect.catalog.spellings, n=1, cutoff=0.8)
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


def cache_type_rule(engine: Engine, recipe: Recipe, version: Version, key: str, kind: str) -> Iterator[Finding]:
    if kind in (allowed := engine.dialect.catalog.cache_types[version.snapshot]):
        return
    # Somebody else's image may be a fork with types of its own, whatever version its tag names.
    if not (engine.official_image in recipe.image or ((recipe.build or recipe.engine_version) and version.certain)):
        cause = f"{key}: {kind} is no cache type of {engine.title} {version.snapshot}. It is passed on as it is."
        yield Finding("warning", cause, "Check that this image has it.", code="unsupported-cache-type")
        return
    is_sure = not engine.dialect.catalog.has_cache_type(kind) or (version.certain and version.label == version.snapshot)
    cause, fix = (
        f"{key}: {engine.title} {version.label} has no cache type {kind}.",
        f"Use one of: {', '.join(allowed)}.",
    )
    yield Finding("error" if is_sure else "warning", cause, fix, code="unsupported-cache-type")
