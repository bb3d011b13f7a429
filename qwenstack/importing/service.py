"""A container as a Compose service describes it. `docker run` is put into this form too."""

from typing import Any

from qwenstack.engines.argv import json_text
from qwenstack.plain import parse_json
from qwenstack.yamlio import Document, KeyPath

ComposeService = dict[str, Any]
"""Read through the functions below, since a pasted file may hold any shape under any key."""


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def list_of(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def texts_of(value: Any) -> list[str]:
    return [item for item in list_of(value) if isinstance(item, str)]


def mapping_of(value: Any, *path: str) -> dict[str, Any]:
    for key in path:
        value = mapping_of(value).get(key)
    return value if isinstance(value, dict) else {}


def pairs_of(value: Any) -> dict[str, str | None]:
    """Compose takes both `NAME: value` and `- NAME=value`. None is a name without a value."""
    if isinstance(value, dict):
        return {name: item if isinstance(item, str) else None for name, item in value.items()}
    entries = (entry.partition("=") for entry in texts_of(value))
    return {name.strip(): item if equals else None for name, equals, item in entries}


def value_text(document: Document, path: KeyPath) -> str:
    """A value as one argument. A mapping or a list becomes JSON, with its bare numbers and booleans typed."""
    value = mapping_of(document.data, *map(str, path[:-1]))[str(path[-1])]
    return value if isinstance(value, str) else json_text(document.typed(value, path, _scalar))


def _scalar(text: str) -> Any:
    return text if (value := parse_json(text.lower())) is None else value
