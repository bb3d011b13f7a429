"""The architectures whose memory layout is known. Any other is refused, not guessed."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from qwenstack.errors import InputError


@cache
def _known() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


class UnknownArchitecture(InputError):
    """A model cannot be sized. An engine may load it all the same, which its names tell."""

    architecture = ""
    declared: tuple[str, ...] = ()


def is_hybrid(architecture: str, declared: tuple[str, ...], named_in: Literal["gguf", "config"], source: str) -> bool:
    known = _known()[named_in]
    if architecture not in known["plain"] + known["hybrid"]:
        error = UnknownArchitecture(
            f"{source} has the unknown architecture {architecture[:80]!r}, so there is no estimate for it.",
            f"`qwenstack up` starts it all the same. Known are: {', '.join(known['hybrid'] + known['plain'])}.",
            code="unknown-architecture",
        )
        error.architecture, error.declared = architecture, declared
        raise error
    return architecture in known["hybrid"]
