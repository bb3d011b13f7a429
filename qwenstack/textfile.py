"""Reads text as people save it: with a BOM, as UTF-16, with any line ending."""

import sys
from pathlib import Path

import webencodings

from qwenstack.errors import InputError
from qwenstack.userpath import user_path

MAX_TEXT_BYTES = 256 * 1024


def decode(data: bytes, source: str) -> str:
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")  # a byte order mark overrides UTF-8
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}:{line}: this is not {error.encoding.upper()} text, and its code page is unknown.",
            "Save the file as UTF-8.",
        ) from None
    if "\0" in text:
        raise InputError(
            f"{source} is a binary file, or UTF-16 without a byte order mark.",
            "Name the text file that you meant, or save it as UTF-8.",
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, or standard input's for `-`."""
    source = "standard input" if path == "-" else str(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with user_path(path).open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.", "Check the path and its permissions.") from None
    if len(data) > limit:
        raise InputError(
            f"{source} is larger than the limit of {limit // 1024} KiB.", "Check that it is the file you meant."
        )
    return decode(data, source)
