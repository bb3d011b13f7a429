"""Reads the options out of `llama-server --help` and `vllm serve --help=all`."""

import re
from dataclasses import dataclass

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# llama.cpp starts an option in column 0 and argparse in column 2; descriptions are indented further.
_OPTION_START = re.compile(r" {0,2}--?[A-Za-z0-9]")
_FIRST_FLAGS = re.compile(r"(?:--?\w[\w.-]*, +)*--?\w[\w.-]*")
_FLAG = re.compile(r"(?:^|, +)(--?[A-Za-z0-9][\w.-]*)")
_ALLOWED = re.compile(r"allowed values: ?((?:[\w.+-]+, ?)*[\w.+-]+)")
_CHOICES = re.compile(r"\{([^\s{}]+)\}(?:,.*)?|\[([\w.+-]+(?:\|[\w.+-]+)+)\]")


@dataclass(frozen=True)
class HelpOption:
    takes_value: bool
    allowed: tuple[str, ...] = ()
    """Empty when the help does not limit the values."""


def parse_help(text: str) -> dict[str, HelpOption]:
    """Each option under every one of its spellings, dashes included."""
    entries: list[list[str]] = []
    for line in _COLOUR.sub("", text).splitlines():
        if _OPTION_START.match(line):
            entries.append([line.strip()])
        elif entries and line.startswith("   "):
            entries[-1].append(line)
    options: dict[str, HelpOption] = {}
    for first, *rest in entries:
        # llama.cpp pads the short flag, so a gap after a comma does not end the heading.
        heading, _, start = re.sub(r", +(?=-)", ", ", first).partition("  ")
        description = " ".join(" ".join([start, *rest]).split())
        if "has been removed" in description:  # llama.cpp goes on listing flags that it refuses
            continue
        flags = _FIRST_FLAGS.match(heading)
        value = heading[flags.end() :].strip() if flags else ""
        option = HelpOption(bool(value), _allowed_values(value, description))
        options |= dict.fromkeys(_FLAG.findall(heading), option)
    return options


def _allowed_values(value: str, description: str) -> tuple[str, ...]:
    match = _ALLOWED.search(description) or _CHOICES.fullmatch(value)
    listed = "".join(filter(None, match.groups())) if match else ""
    choices = tuple(re.findall(r"[^,|\s]+", listed))
    return () if "..." in choices else choices
