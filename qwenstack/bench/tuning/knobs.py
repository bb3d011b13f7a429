"""A knob is a recipe setting with the values that a search may give it."""

from dataclasses import dataclass
from typing import Any

from qwenstack.bench.results import Point
from qwenstack.errors import InputError
from qwenstack.recipe.schema import Recipe

UNSET = "default"
"""The value of a knob that the starting recipe leaves to the engine."""
MAX_VALUES = 64

# What llama.cpp takes when it is not told, so that no trial is spent on saying the same aloud.
_LLAMACPP_DEFAULTS = {"cache_type_k": "f16", "cache_type_v": "f16", "batch_size": 2048, "ubatch_size": 512}
_FIXED = {"name", "port", "bind", "engine", "extends", "version", "cluster", "addons", "served_names"}


@dataclass(frozen=True)
class Knob:
    name: str
    values: tuple[str, ...]
    hunch: str | None = None
    """The value that is tried first."""

    @property
    def is_ordered(self) -> bool:
        return all(value.isdecimal() for value in self.values)

    def including(self, value: str) -> "Knob":
        values = tuple(dict.fromkeys((*self.values, value)))
        in_order = tuple(sorted(values, key=int)) if all(one.isdecimal() for one in values) else values
        return Knob(self.name, in_order, self.hunch)


def parse_knob(text: str) -> Knob:
    name, _, listed = text.partition("=")
    name = name.strip()
    values = tuple(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not name or not 0 < len(values) <= MAX_VALUES:
        fix = f"Give a setting and up to {MAX_VALUES} values, such as `threads=4,8,12` or `cache=f16,q8_0/turbo3`."
        raise InputError(f"--space {text[:80]!r} is not KEY=A,B,C.", fix)
    if name in _FIXED:
        raise InputError(f"`{name}` cannot be tuned.", "Give it one value with --set.")
    if name == "cache":
        values = tuple(dict.fromkeys(value if "/" in value else f"{value}/{value}" for value in values))
    return Knob(name, values)


def value_in(recipe: Recipe, knob: str) -> str:
    if knob == "cache":
        return f"{value_in(recipe, 'cache_type_k')}/{value_in(recipe, 'cache_type_v')}"
    value: Any = recipe.model_dump()
    for key in knob.split(".", 1):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return str(_LLAMACPP_DEFAULTS.get(knob, UNSET)) if recipe.engine == "llamacpp" else UNSET
    if knob == "tensor_split":
        return split_text(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def split_text(shares: list[float]) -> str:
    return "/".join(f"{share:g}" for share in shares)


def changes_for(recipe: Recipe, point: Point) -> dict[str, str]:
    """The settings that take the recipe to this point."""
    changes = {knob: value for knob, value in point.items() if value != value_in(recipe, knob)}
    if cache := changes.pop("cache", ""):
        changes["cache_type_k"], _, changes["cache_type_v"] = cache.partition("/")
    if "tensor_split" in changes:
        changes["tensor_split"] = changes["tensor_split"].replace("/", ",")
    if recipe.engine == "llamacpp":
        # Otherwise each sequence would get only its share of the context.
        if "parallel" in changes:
            changes["flags.kv-unified"] = "true"
        # Otherwise the batch would silently cap the larger pass.
        ubatch, batch = changes.get("ubatch_size", ""), point.get("batch_size", value_in(recipe, "batch_size"))
        if ubatch.isdecimal() and batch.isdecimal() and int(ubatch) > int(batch):
            changes["batch_size"] = ubatch
    return changes
