"""What a GGUF's name says."""

import re
from collections.abc import Iterable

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


def best_projector(names: Iterable[str]) -> str | None:
    """Picks the vision projector among these files. None if there is none, or if they are for several models."""
    found = sorted(name for name in names if is_gguf(name) and "mmproj" in name.rpartition("/")[2].lower())
    if len({name.replace(quant_in(name), "") for name in found}) > 1:
        return None
    # Cards before the RTX 30 series lack bfloat16.
    preferred = (name for quant in ("F16", "BF16") for name in found if quant_in(name).upper() == quant)
    return next(preferred, found[0] if found else None)
