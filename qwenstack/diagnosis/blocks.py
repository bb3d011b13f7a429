"""Turns chunks of bytes into blocks of plain text, none much longer than its chunk."""

import re
from collections.abc import Iterable, Iterator

import webencodings

BLOCK_SIZE = 256 * 1024
LONGEST_MESSAGE = 4096
"""Where one line outgrows a block, this much of it is read twice, so that the cut splits no message."""

# Colour codes, also as journals and pasted text spell the escape character.
_COLOUR = re.compile(r"\x1b\[[0-?]{0,40}[@-~]")
_SPELT_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "#033[", "^[[", "\u241b[", "\ufffd[")


def _plain(text: str) -> str:
    for spelling in _SPELT_ESCAPES:
        if spelling[0] in text:
            text = text.replace(spelling, "\x1b[")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return text.replace("\0", "").replace("\r", "\n").replace("\xa0", " ")


def text_blocks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Whole lines without colour codes. A progress bar's carriage return ends a line too."""
    rest = ""
    pieces, _ = webencodings.iter_decode(chunks, "utf-8")  # a byte order mark overrides it
    for piece in pieces:
        text = rest + piece
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - end > LONGEST_MESSAGE:
            yield _plain(text)
            rest = text[-LONGEST_MESSAGE:]
        else:
            yield _plain(text[:end])
            rest = text[end:]
    yield _plain(rest)
