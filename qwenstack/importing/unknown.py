"""Stands in for a value that only running the script would give. No input holds a NUL, so the mark is unambiguous."""

import re

_MARKED = re.compile("\0([^\0]*)\0")


def unknown(name: str) -> str:
    return "\0" + re.sub(r"[^\w()]", "_", name)[:60] + "\0"


def is_unknown(text: str) -> bool:
    return "\0" in text


def unknown_names(text: str) -> list[str]:
    return _MARKED.findall(text)


def without_unknowns(text: str) -> str:
    return _MARKED.sub("", text).replace("\0", "")


def shown(text: str) -> str:
    return _MARKED.sub(r"$\1", text).replace("\0", "")


def how_to_supply(text: str) -> str:
    names = [name for name in unknown_names(text) if "(" not in name]
    return (
        f"Import again with `--var {names[0]}=VALUE`." if names else "Write the value into the file, and import again."
    )
