"""Splits a command line as Windows programs do."""

import re

from qwenstack.importing.reading import Reading

_PIECE = re.compile(r'(?P<slashes>\\*+)"|(?P<space>\s+)|\\++|[^\s"\\]++')


def split_command_line(line: str, reading: Reading) -> list[str]:
    words: list[list[str]] = [[]]
    quoted, closed_at = False, -1
    for piece in _PIECE.finditer(line):
        reading.spend()
        if piece["space"] and not quoted:
            words.append([])
        elif (slashes := piece["slashes"]) is None:
            words[-1].append(piece[0])
        elif len(slashes) % 2:
            words[-1].append(slashes[: len(slashes) // 2] + '"')
        else:
            doubled = not slashes and piece.start() == closed_at
            words[-1].append('"' if doubled else slashes[: len(slashes) // 2])
            closed_at, quoted = piece.end() if quoted else -1, not quoted
    return ["".join(parts) for parts in words if parts]
