"""What a GGUF's name says."""

import re

_SPLIT = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
MAX_PARTS = 999


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def split_parts(name: str) -> list[str]:
    """Every part of a split GGUF, first to last, given any one. An unsplit file is its own only part."""
    match = _SPLIT.fullmatch(name)
    if not match or not 1 <= int(match[2]) <= MAX_PARTS:
        return [name]
    return [f"{match[1]}-{part:05d}-of-{match[2]}{match[3]}" for part in range(1, int(match[2]) + 1)]
