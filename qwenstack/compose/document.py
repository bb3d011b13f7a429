"""Compose data to YAML that reads well: literal dollar signs, comments, and short values on one line."""

import textwrap
from dataclasses import dataclass
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.events import ScalarEvent

from qwenstack import yamlio
from qwenstack.redaction import printable

_SHORT = 110
_COMMAND_LINES = {"command", "args", "test"}
# People add and change these entry by entry.
_ALWAYS_LISTED = {"environment", "ports", "volumes"}
_SERVICE_INDENT = 4


@dataclass(frozen=True)
class Noted:
    """A value with a comment: beside it if both are short, and otherwise above it."""

    value: Any
    note: str


class _Emitter(RoundTripEmitter):
    def expect_node(self, *args: Any, **options: Any) -> None:
        """Starts a line at each long flag of a command line, so that a flag and its value stand together."""
        is_flag = isinstance(self.event, ScalarEvent) and self.event.value.startswith("--")
        if self.flow_level and is_flag and options.get("sequence") and not self.whitespace:
            self.write_indent()
        super().expect_node(*args, **options)


def literal(text: str) -> str:
    """Compose expands `$NAME` in every value, however it is quoted."""
    return text.replace("$", "$$")


def to_yaml(data: dict[str, Any], header: list[str]) -> str:
    lines = [line for paragraph in header for line in _comment_lines(paragraph)]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + yamlio.dump(_laid_out(data, None, 0), _Emitter)


def _comment_lines(text: str) -> list[str]:
    return textwrap.wrap(printable(text), 140, subsequent_indent="  ", break_on_hyphens=False) or [""]


def _laid_out(value: Any, name: object, indent: int) -> Any:
    """The same data in the types that ruamel can attach comments and a style to."""
    container: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        container, items = CommentedMap(), list(value.items())
    elif isinstance(value, list):
        container, items = CommentedSeq([None] * len(value)), list(enumerate(value))
    else:
        return value
    if indent > _SERVICE_INDENT and _is_compact(value, name):
        container.fa.set_flow_style()
    for key, item in items:
        container[key] = _laid_out(item.value if isinstance(item, Noted) else item, key, indent + 2)
        if not isinstance(item, Noted):
            continue
        if not isinstance(item.value, dict | list) and len(f"{key}{item.value}{item.note}") < _SHORT:
            container.yaml_add_eol_comment(f"# {printable(item.note)}", key, column=0)
        else:
            container.yaml_set_comment_before_after_key(key, "\n".join(_comment_lines(item.note)), indent)
    return container


def _is_compact(value: Any, name: object) -> bool:
    if name in _ALWAYS_LISTED or not _is_plain(value):
        return False
    return len(repr(value)) < _SHORT or (name in _COMMAND_LINES and isinstance(value, list))


def _is_plain(value: Any) -> bool:
    """Whether it holds neither a comment nor a text of several lines."""
    if isinstance(value, dict | list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Noted) and "\n" not in str(value)
