"""Edits JSON, with or without comments and trailing commas, in place: untouched text keeps every byte."""

import json
import re
from dataclasses import dataclass
from typing import Any

from qwenstack.yamlio import KeyPath

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(,)(?=\s*+[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Raises ValueError for text that is not JSON, or that sets a key twice."""
    return json.loads(_plain(text), object_pairs_hook=_without_repeats) if _blanked(COMMENT, text).strip() else {}


def edit(text: str, path: KeyPath, value: Any) -> str:
    """Sets, appends or, for None, removes one value. `loads` must accept the text."""
    if not _blanked(COMMENT, text).strip():
        text = f"{text.strip()}\n{{}}\n".lstrip()
    plain = _plain(text)
    opener = len(plain) - len(plain.lstrip())
    for key in path[:-1]:
        opener = _members(plain, opener)[0][key].value_start
    members, closer = _members(plain, opener)
    step = indent[1] if (indent := re.search(r'\n([ \t]+)"', plain)) else "  "
    if (member := members.get(path[-1])) is None:
        return _appended(text, opener, closer, [*members.values()], path[-1], value, step)
    if value is None:
        return _removed(text, [*members.values()], member)
    return text[: member.value_start] + _dumped(value, _margin(text, member.start), step) + text[member.end :]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is set twice")
    return mapping


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    def blank(match: re.Match[str]) -> str:
        is_unclosed = match[0].startswith("/*") and not match[0][2:].endswith("*/")
        return re.sub(r"[^\n]", " ", match[0]) if match[1] and not is_unclosed else match[0]

    return pattern.sub(blank, text)


def _plain(text: str) -> str:
    """Strict JSON in which every character is still in its place."""
    return _blanked(_TRAILING_COMMA, _blanked(COMMENT, text))


def _after_separators(plain: str, position: int) -> int:
    match = _SEPARATORS.match(plain, position)
    return match.end() if match else position


def _members(plain: str, opener: int) -> tuple[dict[str | int, _Member], int]:
    """The members of the object or array that opens there, and where it closes."""
    members: dict[str | int, _Member] = {}
    end = opener + 1
    while plain[start := _after_separators(plain, end)] not in "]}":
        key, key_end = _DECODER.raw_decode(plain, start) if plain[opener] == "{" else (len(members), start)
        value_start = _after_separators(plain, key_end)
        end = _DECODER.raw_decode(plain, value_start)[1]
        members[key] = _Member(start, value_start, end)
    return members, start


def _margin(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _dumped(value: Any, margin: str, step: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", "\n" + margin)


def _comma_after(text: str, member: _Member) -> int | None:
    rest = _blanked(COMMENT, text)[member.end :]
    return len(text) - len(rest.lstrip()) if rest.lstrip().startswith(",") else None


def _appended(
    text: str, opener: int, closer: int, members: list[_Member], key: str | int, value: Any, step: str
) -> str:
    outer = _margin(text, opener)
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    head = text[:closer].rstrip()
    if members and _comma_after(text, members[-1]) is None:
        head = head[: members[-1].end] + "," + head[members[-1].end :]
    return f"{head}\n{outer}{step}{label}{_dumped(value, outer + step, step)}\n{outer}{text[closer:]}"


def _removed(text: str, members: list[_Member], member: _Member) -> str:
    comma = _comma_after(text, member)
    if comma is None and len(members) > 1:
        comma = _comma_after(text, members[-2])
    before, after = text[: member.start], text[member.end :]
    if comma is not None and comma < member.start:
        before = before[:comma] + before[comma + 1 :]
    elif comma is not None:
        after = text[member.end : comma] + text[comma + 1 :]
    is_whole_line = before.rstrip(" \t").endswith("\n") and after.startswith("\n")
    return before.rstrip(" \t") + after[1:] if is_whole_line else before + after
