"""Between an engine's command line and a mapping of flags by their long names."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qwenstack.engines.catalog import Catalog, Flag
from qwenstack.errors import InputError
from qwenstack.recipe.schema import FlagValue

Flags = dict[str, Any]
"""Values are text, True or False, a list of text, or None to take an inherited flag away."""

_SWITCH_WORDS = {
    "true": True,
    "on": True,
    "yes": True,
    "1": True,
    "false": False,
    "off": False,
    "no": False,
    "0": False,
}


def looks_like_flag(word: str) -> bool:
    return re.match(r"--?[A-Za-z][\w.+-]*(=|$)", word) is not None


def json_object(flag: str, text: Any) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(
            f"--{flag} takes a JSON object, and this is not one.",
            f"""Put it in single quotes, so that the shell keeps the inner ones: --{flag} '{{"key": "value"}}'""",
            evidence=str(text)[:200],
        )
    return value


def json_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass(frozen=True)
class Syntax:
    catalog: Catalog
    argparse: bool
    """vLLM's parser takes abbreviations and dotted JSON keys, and reads a value that starts with `-` as a flag."""

    def read(self, argv: Sequence[str]) -> tuple[Flags, list[str]]:
        """The flags, and the words that belong to none."""
        flags: Flags = {}
        loose: list[str] = []
        words = list(reversed(argv))
        while words:
            word = words.pop()
            if not looks_like_flag(word):
                loose.append(word)
                continue
            if self.argparse and (level := re.fullmatch(r"-O=?(\d?)", word)):
                word = "--optimization-level" + (f"={level[1]}" if level[1] else "")
            spelling, equals, attached = word.partition("=")
            found = self.catalog.find(
                spelling.partition(".")[0] if self.argparse else spelling, abbreviations=self.argparse
            )
            values = self._take_values(spelling, found[0] if found else None, [attached] if equals else [], words)
            self.add(flags, spelling, values if len(values) > 1 else values[0] if values else True)
        return flags, loose

    def _take_values(self, spelling: str, flag: Flag | None, values: list[str], words: list[str]) -> list[str]:
        arity = flag.values if flag else "*"
        most = {"0": 0, "1": 1, "2": 2, "?": 1}.get(arity, 1 if values or not (flag or self.argparse) else len(words))
        least = {"1": 1, "2": 2, "+": 1}.get(arity, 0)
        while words and len(values) < most:
            word = words[-1]
            if looks_like_flag(word) and (
                len(values) >= least or word.startswith("--") or self.catalog.find(word.partition("=")[0])
            ):
                break
            values.append(words.pop())
        # Older llama.cpp took -fa without a value, and guides still do.
        if len(values) < least and flag and flag.name != "flash-attn":
            raise InputError(f"The engine flag {spelling} needs a value.", f"Write {spelling} VALUE, or leave it out.")
        return values

    def add(self, flags: Flags, spelling: str, value: Any) -> None:
        """Put one flag, spelt in any way that the engine takes, into the mapping under its long name."""
        value = json_text(value) if isinstance(value, dict) else value
        stem, _, keys = spelling.partition(".") if self.argparse else (spelling, "", "")
        found = self.catalog.find(stem, abbreviations=self.argparse)
        if found is None:
            name = spelling.removeprefix("--")
            repeated = isinstance(flags.get(name), str | list) and isinstance(value, str | list)
            flags[name] = [*_as_list(flags[name]), *_as_list(value)] if repeated else value
            return
        flag, negated = found
        if value is None:
            flags[flag.name] = None
        elif keys:
            flags[flag.name] = json_text(_with_key(json_object(flag.name, flags.get(flag.name, "{}")), keys, value))
        elif flag.values == "0":
            if str(value).lower() not in _SWITCH_WORDS:
                raise InputError(f"The engine flag {spelling} takes no value.", "Write it alone, or as true or false.")
            flags[flag.name] = _SWITCH_WORDS[str(value).lower()] != negated
        elif flag.repeat and not isinstance(value, bool):
            values = [*_as_list(flags.get(flag.name) or []), *_as_list(value)]
            flags[flag.name] = ",".join(map(str, values)) if flag.repeat == "comma" else values
        elif isinstance(value, list) and flag.values == "1":
            flags[flag.name] = json_text(value) if self.argparse else ",".join(map(str, value))
        else:
            flags[flag.name] = str(value).lower() if isinstance(value, bool) and flag.values != "?" else value

    def write(self, flags: Mapping[str, FlagValue | None], version: str) -> list[str]:
        argv: list[str] = []
        for name, value in flags.items():
            flag = self.catalog.flags.get(name)
            spelling = (flag and flag.spelling(version)) or dashed(name)
            if value is True:
                argv.append(spelling)
            elif value is False and flag and flag.negations:
                argv.append(flag.spelling(version, negated=True) or f"--no-{name}")
            elif isinstance(value, list) and (flag.repeat != "again" if flag else self.argparse):
                argv += [spelling, *value]
            elif isinstance(value, str | list):
                for item in _as_list(value):
                    mistakable = self.argparse and item.startswith("-") and not re.fullmatch(r"-\d+", item)
                    argv += [f"{spelling}={item}"] if mistakable else [spelling, item]
        return argv


def dashed(name: str) -> str:
    return name if name.startswith("-") else f"--{name}"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_key(content: dict[str, Any], dotted: str, value: Any) -> dict[str, Any]:
    """vLLM's `--flag.a.b value`; a trailing `+` appends to a list."""
    *parents, key = dotted.removesuffix("+").split(".", 20)
    inner = content
    for parent in parents:
        if not isinstance(inner.get(parent), dict):
            inner[parent] = {}
        inner = inner[parent]
    if dotted.endswith("+"):
        inner[key] = [*_as_list(inner.get(key, [])), *str(value).split(",")]
        return content
    try:
        inner[key] = json.loads(value)
    except (ValueError, TypeError, RecursionError):
        inner[key] = value
    return content
