"""The formats of clients' settings files. Each reads to plain data, and takes changes without losing comments."""

import io
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from qwenstack import yamlio
from qwenstack.clients import jsonc
from qwenstack.clients.patch import Change, applied, apply
from qwenstack.plain import map_texts

_HASH_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?<!\S)(#.*)""")


@dataclass(frozen=True)
class SettingsFormat:
    title: str
    load: Callable[[str], Any]
    edit: Callable[[str, list[Change]], str]
    comment: re.Pattern[str] = _HASH_COMMENT
    """Matches strings too, so that its first group is a comment only outside them."""

    def with_comments_of(self, old: str, new: str) -> str:
        """Put back each comment that went with a removed setting, where that setting stood."""
        before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
        for _, start, end, place, _ in reversed(SequenceMatcher(None, before, after, autojunk=False).get_opcodes()):
            comments = filter(None, self.comment.findall("".join(before[start:end])))
            after[place:place] = [f"{each}\n" for each in comments if new.count(each) < old.count(each)]
        return "".join(after)


def _edit_json(text: str, changes: list[Change]) -> str:
    for path, value in changes:
        text = jsonc.edit(text, path, value)
    return text


def _edit_toml(text: str, changes: list[Change]) -> str:
    document = tomlkit.parse(text)
    dotted = {key.key for key, _ in document.body if key and key.is_dotted()}
    for path, value in changes:
        # Among dotted keys, a table with a header would swallow the lines after it.
        apply(document, path, _inline(value) if path[0] in dotted and isinstance(value, dict) else value)
    return tomlkit.dumps(document)


def _inline(mapping: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(mapping)
    return table


def _load_yaml(text: str) -> Any:
    yamlio.Document(text, "the file")  # for its limits
    data = YAML(typ="safe", pure=True).load(text)
    return {} if data is None else data


def _quoted(text: str) -> str:
    return text if yamlio.is_word(text) else DoubleQuotedScalarString(text)


def _edit_yaml(text: str, changes: list[Change]) -> str:
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1 << 30
    if (document := editor.load(text)) is None:
        return f"{text.rstrip()}\n".lstrip() + yamlio.dump(applied({}, changes))
    _, indent, offset = load_yaml_guess_indent(text)
    editor.indent(mapping=offset or indent or 2, sequence=(2 if offset is None else offset) + 2, offset=offset or 0)
    for path, value in changes:
        apply(document, path, map_texts(value, _quoted))
    stream = io.StringIO()
    editor.dump(document, stream)
    return stream.getvalue()


_JSON = SettingsFormat("JSON", jsonc.loads, _edit_json, jsonc.COMMENT)
_YAML = SettingsFormat("YAML", _load_yaml, _edit_yaml)
_BY_SUFFIX = {
    "json": _JSON,
    "jsonc": _JSON,
    "yaml": _YAML,
    "yml": _YAML,
    "toml": SettingsFormat("TOML", tomllib.loads, _edit_toml),
}


def format_of(file_name: str) -> SettingsFormat:
    return _BY_SUFFIX[file_name.rpartition(".")[2]]
