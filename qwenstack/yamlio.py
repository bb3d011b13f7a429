"""YAML in, within limits and with line numbers; YAML out, for plain data."""

import io
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from qwenstack.errors import InputError

MAX_DEPTH = 20
MAX_VALUES = 4000
"""Counted with aliases expanded, so a few lines cannot unfold into millions of values."""

KeyPath = tuple[str | int, ...]

_NULLS = {"", "~", "null", "Null", "NULL"}
_SYNTAX_FIX = "Indent with spaces, put a space after each colon, and quote values that hold : # { [ or *."


class Document:
    """One YAML document. Every scalar stays the text that was typed, so `on`, `0.20` and `010` lose nothing."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.lines: dict[KeyPath, int] = {}
        self.bare: set[KeyPath] = set()
        """The scalars that were written without quotes."""
        self.empty: set[KeyPath] = set()
        """The keys with nothing after them. They read as None, like a written `null`."""
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._events = iter(YAML(typ="base", pure=True).parse(text))
        self.data: Any = None
        try:
            for event in self._events:
                if isinstance(event, events.NodeEvent):
                    if self.data is not None and getattr(event, "value", None) != "":
                        raise self._error(event, "a second YAML document starts here.", "Keep one document per file.")
                    self.data = self._read(event, ()) or self.data
        except MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{source}{line}: not valid YAML: {error.problem}.", _SYNTAX_FIX) from None
        except (YAMLError, ValueError, AssertionError, OverflowError) as error:
            raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}.", _SYNTAX_FIX) from None

    def place(self, path: KeyPath) -> str:
        """`file:line` of the key, or of its nearest parent."""
        while path and path not in self.lines:
            path = path[:-1]
        return f"{self.source}:{self.lines[path]}" if path else self.source

    def typed(self, value: Any, path: KeyPath, read: Callable[[str], Any]) -> Any:
        """The value at `path`, with each scalar that was written without quotes as `read` takes it."""
        if isinstance(value, dict):
            return {key: self.typed(item, (*path, key), read) for key, item in value.items()}
        if isinstance(value, list):
            return [self.typed(item, (*path, index), read) for index, item in enumerate(value)]
        return read(value) if path in self.bare and value is not None else value

    def _error(self, event: Any, cause: str, fix: str) -> InputError:
        return InputError(f"{self.source}:{event.start_mark.line + 1}: {cause}", fix)

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise self._error(event, f"over the limit of {MAX_VALUES} values, aliases expanded.", "Shorten the file.")

    def _read(self, event: Any, path: KeyPath) -> Any:
        if len(path) > MAX_DEPTH:
            raise self._error(event, f"nested deeper than the limit of {MAX_DEPTH} levels.", "Flatten the file.")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} refers to no earlier anchor.", "Quote it if it is text.")
            value, size = self._anchors[event.anchor]
            self._count(event, size)
            return value
        before = self._values
        self._count(event, 1)
        if isinstance(event, events.MappingStartEvent):
            value = self._read_mapping(path)
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), events.SequenceEndEvent):
                self.lines[*path, len(value)] = item.start_mark.line + 1
                value.append(self._read(item, (*path, len(value))))
        elif event.style:
            value = event.value
        else:
            (self.bare if event.value else self.empty).add(path)
            value = None if event.value in _NULLS else event.value
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _read_mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise self._error(key, "a key must be plain text.", _SYNTAX_FIX)
            child = (*path, key.value)
            if key.value in mapping:
                cause = f"the key {key.value!r} is already set on line {self.lines[child]}."
                raise self._error(key, cause, "Keep one of the two.")
            self.lines[child] = key.start_mark.line + 1
            value = self._read(next(self._events), child)
            if key.value != "<<":
                mapping[key.value] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self._error(key, "`<<` merges mappings only.", "Point it at a mapping.")
                merged = parent | merged
        return merged | mapping


class _Representer(RoundTripRepresenter):
    def represent_text(self, text: str) -> nodes.ScalarNode:
        """Leave text bare only when no YAML 1.1 or 1.2 reader could take it for anything else."""
        if is_word(text):
            style = None
        elif '"' in text and "'" not in text and text.isprintable():
            style = "'"
        else:
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    def represent_null(self, _: None) -> nodes.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:null", "null")

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(type(None), _Representer.represent_null)


def is_word(text: str) -> bool:
    stem = text.lstrip("-/")
    return (
        stem[:1].isalpha()
        and text.isascii()
        and text[-1] != ":"
        and all(character.isalnum() or character in "-_./:@+" for character in text)
        and text.lower() not in {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
    )


def dump(data: Any, emitter: type[RoundTripEmitter] = RoundTripEmitter) -> str:
    writer = YAML()
    writer.Emitter = emitter
    writer.Representer = _Representer
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width = 1 << 30
    stream = io.StringIO()
    writer.dump(data, stream)
    return stream.getvalue()
