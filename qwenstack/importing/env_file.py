"""Reads the `NAME=value` files of Compose and `docker run --env-file`."""

import re
from collections.abc import Iterator

from qwenstack.importing.reading import Reading

_LINE = re.compile(
    r"""[ \t]*+(?:export[ \t]++)?(?P<name>[A-Za-z_][\w.]*+)[ \t]*+[=:][ \t]*+"""
    r"""(?:'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\]|\\.)*+)"|(?P<bare>.*))"""
)


def env_entries(text: str, reading: Reading) -> Iterator[tuple[str, str]]:
    """Each name with its value, still to be interpolated: a literal dollar sign is doubled."""
    for line in text.split("\n"):
        reading.spend()
        if not (entry := _LINE.match(line)):
            continue
        if entry["single"] is not None:
            yield entry["name"], entry["single"].replace("$", "$$")
        elif entry["double"] is not None:
            yield entry["name"], re.sub(r'\\(["\\])', r"\1", entry["double"])
        else:
            yield entry["name"], entry["bare"].partition(" #")[0].strip()
