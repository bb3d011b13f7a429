"""Numbers that an engine would read as something other than what was meant, such as 0,6 or 8k."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from qwenstack.engines.base import Engine
from qwenstack.findings import Finding
from qwenstack.plain import parse_json
from qwenstack.recipe.schema import Recipe
from qwenstack.recipe.values import parse_count

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# By the keys of an engine's numbers.toml: what it reads in full, and what to call that.
_FORMS = {
    "whole": (r"[-+]?\d+(?:\.00?)?", "a whole number in plain digits"),
    "decimal": (rf"[-+]?{_DECIMAL}", "a plain number, with a point before any decimals"),
    "whole_lists": (r"\d+(?:[,/] ?\d+)*", "whole numbers in plain digits, with commas between them"),
    "biases": (rf"\d+[-+](?:{_DECIMAL}|inf)", "a token and its bias, such as 15043-0.5"),
}
_DECIMAL_COMMA = r"[-+]?\d{1,9},\d{1,9}"
_DECIMAL_KEYS = {"temperature", "top_p", "min_p", "presence_penalty", "repetition_penalty", "factor"}
_CODE = "misread-number"


def number_rules(engine: Engine, recipe: Recipe) -> Iterator[Finding]:
    kinds = _kinds(engine.folder)
    given = [(f"flags.{name}", name, value) for name, value in recipe.flags.items()]
    for variable, text in recipe.env.items():
        if flag := engine.dialect.catalog.find_by_variable(variable):
            given.append((f"env.{variable}", flag.name, text))
    for place, name, value in given:
        for text in [] if isinstance(value, bool) else value if isinstance(value, list) else [value]:
            if kind := kinds.get(name):
                yield from _misread(engine, place, text.strip(), kind)
            elif text.startswith("{"):
                yield from _in_json(place, parse_json(text))
            elif name not in engine.dialect.catalog.flags and re.fullmatch(r"-?0,\d+", text):
                yield _decimal_comma(place, text, is_sure=False)


@cache
def _kinds(folder: Path) -> dict[str, str]:
    file = folder / "numbers.toml"
    listed = tomllib.loads(file.read_text("utf-8")) if file.exists() else {}
    return {name: kind for kind, names in listed.items() for name in names}


def _misread(engine: Engine, place: str, text: str, kind: str) -> Iterator[Finding]:
    pattern, wanted = _FORMS[kind]
    # A word, such as auto, is the engine's to take or refuse. It never reads one as a number.
    if re.search(r"\d", text) and not re.fullmatch(pattern, text, re.ASCII):
        meant = _meant(text, kind)
        fix = f"Write {meant}" if re.fullmatch(pattern, meant, re.ASCII) else f"Write {wanted}."
        cause = f"{place}: {engine.title} would not read {text[:40]} as you mean it. It takes {wanted}."
        yield Finding("error", cause, fix, code=_CODE)


def _meant(text: str, kind: str) -> str:
    """Empty where there is no telling: 10,000 is ten to some and ten thousand to others."""
    if kind == "whole":
        try:
            return str(parse_count(text[:40]))
        except ValueError:
            return ""
    if kind == "whole_lists" or re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        return ""
    return f"{float(text[:-1]) / 100:g}" if re.fullmatch(r"\d+(\.\d+)?%", text) else text.replace(",", ".")


def _in_json(place: str, content: Any) -> Iterator[Finding]:
    pending = [(place, content)]
    while pending:
        place, content = pending.pop()
        items = list(content.items()) if isinstance(content, dict) else []
        for (key, value), (next_key, next_value) in zip(items, [*items[1:], ("", "")], strict=False):
            if isinstance(value, str) and re.fullmatch(_DECIMAL_COMMA, value):
                yield _decimal_comma(f"{place}.{key}", value, is_sure=key in _DECIMAL_KEYS)
            # In YAML's braces the comma ends the value, and the decimals become a key without one.
            elif isinstance(value, int) and next_key.isdigit() and next_value in (None, ""):
                yield _decimal_comma(f"{place}.{key}", f"{value},{next_key}", is_sure=True)
            pending.append((f"{place}.{key}", value))


def _decimal_comma(place: str, text: str, *, is_sure: bool) -> Finding:
    cause = f"{place}: {text} {'has' if is_sure else 'may have'} a decimal comma, which no engine reads."
    fix = f"{'Write' if is_sure else 'If it is one number, write'} {text.replace(',', '.')}"
    return Finding("error" if is_sure else "warning", cause, fix, code=_CODE)
