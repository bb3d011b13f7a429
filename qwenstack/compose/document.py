"""Compose data to YAML: literal dollar signs, and comments on the settings that need one."""

import textwrap
from dataclasses import dataclass
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from qwenstack import yamlio
from qwenstack.redaction import printable


@dataclass(frozen=True)
class Noted:
    """A value with a comment above it."""

    value: Any
    note: str


def literal(text: str) -> str:
    """Compose expands `$NAME` in every value, however it is quoted."""
    return text.replace("$", "$$")


def to_yaml(data: dict[str, Any], header: list[str]) -> str:
    lines = [line for paragraph in header for line in _comment_lines(paragraph)]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + yamlio.dump(_commented(data, 0))


def _comment_lines(text: str) -> list[str]:
    return textwrap.wrap(printable(text), 110, subsequent_indent="  ", break_on_hyphens=False) or [""]


def _commented(value: Any, indent: int) -> Any:
    """The same data in the types that ruamel can attach comments to."""
    container: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        container, items = CommentedMap(), list(value.items())
    elif isinstance(value, list):
        container, items = CommentedSeq([None] * len(value)), list(enumerate(value))
    else:
        return value
    for key, item in items:
        container[key] = _commented(item.value if isinstance(item, Noted) else item, indent + 2)
        if isinstance(item, Noted):
            container.yaml_set_comment_before_after_key(key, "\n".join(_comment_lines(item.note)), indent)
    return container
