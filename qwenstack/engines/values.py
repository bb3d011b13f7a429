"""The plain values in which every engine answers."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from qwenstack.engines.argv import Flags
from qwenstack.facts.families import template_named
from qwenstack.recipe.schema import Mount, Recipe

HUB_CACHE = "/root/.cache/huggingface"
MODEL_FOLDER = "/models"
HEALTH_PATH = "/health"
_OUR_FOLDER = "/etc/qwenstack"
CHAT_TEMPLATE = f"{_OUR_FOLDER}/chat-template.jinja"

Fields = dict[str, Any]
"""Recipe fields as one layer gives them. None takes an inherited value away."""

ReadConfig = Callable[[str], dict[str, Any] | None]
"""Reads one of a checkpoint's JSON files by name. None if it has no such file."""


@dataclass(frozen=True)
class Version:
    label: str
    """As people write it: a release, a build number or a fork's name."""
    snapshot: str
    """The nearest version in the flag catalog."""
    certain: bool
    """False for a guess, which picks spellings but never refuses anything."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every engine's settings tell. Each engine adds its own."""

    version: Version
    request_context: int | None = None
    """The most tokens that one request can use. None leaves it to the model."""
    extends_context: bool = False
    """Whether the context may exceed the model's own."""
    parallel: int | None = None
    """Requests served at once. None is as many as the cache holds."""
    draft_tokens: int = 0
    gpus_needed: int = 1


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    port: int
    """Inside the container."""
    mounts: list[Mount]
    """The model's and the chat template's files, and the recipe's own mounts."""
    health: list[str]
    """A command that exits 0 when the server is ready. Empty on a node that serves no HTTP."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Texts that the engine reads, by their paths in the container."""
    health_path: str = HEALTH_PATH
    """The route that answers 200 when the server is ready."""


@dataclass(frozen=True)
class Advice:
    """An engine's own words for fixes that other packages give. `{tool_parser}` and the like come from the family."""

    tool_flags: str = ""
    reasoning_flags: str = ""
    exact_cache: str = ""
    later_turns: str = ""
    """A sentence on what is known to spoil the turns that start from the prefix cache."""
    whole_context: str = ""
    """What gives one request all of the context."""
    newer_image: str = "Use a newer image."
    other_image: str = "another recipe: qwenstack init"
    """For a driver or a card that its official image does not suit."""


def field_flags(recipe: Recipe, fields: Mapping[str, str]) -> Flags:
    return {flag: _flag_value(getattr(recipe, field)) for field, flag in fields.items()}


def shared_mounts(recipe: Recipe) -> list[Mount]:
    template = [Mount(source=recipe.chat_template, target=CHAT_TEMPLATE)] if recipe.chat_template else []
    return template + recipe.container.mounts


def inline_template(recipe: Recipe, built_in: str = "") -> dict[str, str]:
    """The chat template that the Compose file holds, by its path in the container. Empty if it holds none."""
    if recipe.chat_template:
        return {}
    if text := recipe.template_text:
        return {f"{_OUR_FOLDER}/template-{hashlib.sha256(text.encode()).hexdigest()[:8]}.jinja": text}
    return {f"{_OUR_FOLDER}/{built_in}.jinja": template_named(built_in)} if built_in else {}


def template_path(recipe: Recipe, inline: Mapping[str, str]) -> str | None:
    return CHAT_TEMPLATE if recipe.chat_template else next(iter(inline), None)


def image_tag(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def image_repository(image: str) -> str:
    return re.sub(r":[^:/]*$", "", image.partition("@")[0])


def version_number(label: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,9}", label)[:3])


def number_flag(flags: Flags, name: str) -> int | None:
    """None for a word such as `auto`, and for a value that is the engine's to refuse."""
    text = str(flags.get(name))
    return int(text) if re.fullmatch(r"\d{1,15}", text) else None


def number_or(flags: Flags, name: str, default: int) -> int:
    return default if (number := number_flag(flags, name)) is None else number


def list_flag(flags: Flags, name: str) -> tuple[str, ...]:
    """The items of a flag that repeats, or takes a list with commas."""
    value = flags.get(name)
    items = value if isinstance(value, list) else [value] if isinstance(value, str) else []
    return tuple(part.strip() for item in items for part in item.split(",") if part.strip())


def _flag_value(value: Any) -> Any:
    if isinstance(value, list):
        return ",".join(f"{item:g}" for item in value)
    return value if value is None or isinstance(value, bool) else str(value)
