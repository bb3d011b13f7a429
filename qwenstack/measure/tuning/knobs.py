"""Between a search's knobs and a recipe's settings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from qwenstack.engines import engine_for, settings_for
from qwenstack.errors import InputError
from qwenstack.facts.knobs import Knob, Point, split_text
from qwenstack.loading import with_changes
from qwenstack.recipe.drafting import drafts_of
from qwenstack.recipe.layers import setting_layer
from qwenstack.recipe.schema import Recipe
from qwenstack.recipe.values import parse_count

UNSET = "default"
"""The value of a knob that the starting recipe leaves to the engine."""
MAX_VALUES = 64

_COUNTS = {"context", "batch_size", "ubatch_size"}
_FIXED = {"name", "port", "bind", "engine", "extends", "version", "cluster", "addons", "served_names"}
_DECIDES_RECALL = re.compile(r"^(cache|context|model|model_file|quantization)$|cache.d?type|rope|yarn|TURBO")
_EXACT_TYPES = {"f32", "f16", "bf16", "auto", "float16", "bfloat16"}


def parse_knob(text: str) -> Knob:
    name, _, listed = text.partition("=")
    head, dot, rest = name.strip().partition(".")
    name = head.lower().replace("-", "_") + dot + rest
    values = tuple(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not name or not 0 < len(values) <= MAX_VALUES:
        fix = f"Give a setting and up to {MAX_VALUES} values, such as `threads=4,8,12` or `cache=f16,q8_0/q4_0`."
        raise InputError(f"--space {text[:80]!r} is not KEY=A,B,C.", fix)
    if name in _FIXED:
        raise InputError(f"`{name}` cannot be tuned.", "Give it one value with --set.")
    if name == "cache":
        values = tuple(dict.fromkeys(value if "/" in value else f"{value}/{value}" for value in values))
    if name in _COUNTS:
        with suppress(ValueError):
            values = tuple(dict.fromkeys(str(parse_count(value)) for value in values))
    return Knob(name, values)


def validate_knobs(recipe: Recipe, knobs: Sequence[Knob]) -> None:
    """Raises InputError for a key or a value that no recipe could hold."""
    names = [knob.name for knob in knobs]
    for knob in knobs:
        if names.count(knob.name) > 1:
            raise InputError(f"--space names `{knob.name}` twice.", "Give all its values in one list.")
        for value in knob.values:
            recipe_at(recipe, {knob.name: value})


def is_as_exact(point: Point, other: Point) -> bool:
    """Whether a long prompt is remembered at `point` as well as it is at `other`."""
    changed = (value for knob, value in point.items() if value != other[knob] and _DECIDES_RECALL.search(knob))
    return all(set(value.split("/")) <= _EXACT_TYPES for value in changed)


def value_in(recipe: Recipe, knob: str) -> str:
    if knob == "cache":
        return f"{value_in(recipe, 'cache_type_k')}/{value_in(recipe, 'cache_type_v')}"
    if knob == "drafting":
        return "+".join(drafts_of(recipe).methods) or UNSET
    if knob == "speculative_tokens":
        return str(settings_for(recipe).draft_tokens)
    value: Any = recipe.model_dump()
    for key in knob.split(".", 1):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return str(engine_for(recipe).tuning.knob_values(settings_for(recipe)).get(knob, UNSET))
    if knob == "tensor_split":
        return split_text(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def recipe_at(recipe: Recipe, point: Point) -> Recipe:
    for key, value in _changes(recipe, point).items():
        recipe = with_changes(recipe, setting_layer(f"{key}={value}").data, "--space")
    return recipe


def _changes(recipe: Recipe, point: Point) -> dict[str, str]:
    changes = {knob: value for knob, value in point.items() if value != value_in(recipe, knob)}
    if cache := changes.pop("cache", ""):
        changes["cache_type_k"], _, changes["cache_type_v"] = cache.partition("/")
    if "drafting" in changes and "speculative_tokens" in point and changes["drafting"] != "ngram":
        changes["speculative_tokens"] = point["speculative_tokens"]  # another method would bring its own depth
    if "tensor_split" in changes:
        changes["tensor_split"] = changes["tensor_split"].replace("/", ",")
    return changes | engine_for(recipe).tuning.companions(settings_for(recipe), point, changes)
