"""Turns a stream of bytes into blocks of plain text of bounded size."""

import codecs
import re
from collections.abc import Iterable, Iterator

from qwenstack.textfile import sniff_encoding

BLOCK_SIZE = 256 * 1024
LONGEST_MESSAGE = 4096
"""Where one line outgrows a block, this much of it is read twice, so that the cut splits no message."""

# Colour codes, also as journals and pasted text spell the escape character.
_COLOUR = re.compile(r"\x1b\[[0-?]{0,40}[@-~]")
_SPELT_ESCAPES = ("\\u001b[", "\\x1b[", "\\033[", "#033[", "^[[", "\u241b[")


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    decoder = None
    pending = bytearray()
    for chunk in chunks:
        for start in range(0, len(chunk), BLOCK_SIZE):
            pending += chunk[start : start + BLOCK_SIZE]
            if len(pending) >= BLOCK_SIZE:
                decoder = decoder or _decoder_for(pending)
                yield decoder.decode(pending)
                pending.clear()
    yield (decoder or _decoder_for(pending)).decode(pending, final=True)


def _decoder_for(head: bytearray) -> codecs.IncrementalDecoder:
    # Docker's raw stream format starts each frame with a byte and three zeros, which would pass for UTF-16.
    encoding = "utf-8" if head[1:4] == b"\0\0\0" else sniff_encoding(bytes(head[:4]))
    return codecs.getincrementaldecoder(encoding)(errors="replace")


def _plain(text: str) -> str:
    for spelling in _SPELT_ESCAPES:
        if spelling[0] in text:
            text = text.replace(spelling, "\x1b[")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    # PowerShell's >> appends UTF-16 to any file; without its zeros that reads as ASCII.
    return text.replace("\0", "").replace("\r", "\n").replace("\xa0", " ")


def text_blocks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Whole lines without colour codes. A progress bar's carriage return ends a line too."""
    rest = ""
    for piece in _decoded(chunks):
        text = rest + piece
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - end > LONGEST_MESSAGE:
            yield _plain(text)
            rest = text[-LONGEST_MESSAGE:]
        else:
            yield _plain(text[:end])
            rest = text[end:]
    yield _plain(rest)
