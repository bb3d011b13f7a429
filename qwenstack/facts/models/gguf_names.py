"""What a GGUF's name says."""

import re

_SPLIT = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)
_QUANT = re.compile(
    r"(?<![a-z0-9])(?:UD-)?(?:[IT]?Q\d(?:_[a-z0-9]{1,3})+|MXFP4(?:_MOE)?|NVFP4|INT[48]|FP8|AWQ|B?F16|F32)(?![a-z0-9])",
    re.IGNORECASE,
)
MAX_PARTS = 999


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def quant_in(name: str) -> str:
    """Such as `UD-Q4_K_M`, or nothing where the name does not tell."""
    return str(["", *_QUANT.findall(name)][-1])


def split_parts(name: str) -> list[str]:
    """Every part of a split GGUF, first to last, given any one. An unsplit file is its own only part."""
    match = _SPLIT.fullmatch(name)
    if not match or not 1 <= int(match[2]) <= MAX_PARTS:
        return [name]
    return [f"{match[1]}-{part:05d}-of-{match[2]}{match[3]}" for part in range(1, int(match[2]) + 1)]
