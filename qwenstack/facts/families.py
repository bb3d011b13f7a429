"""What is known of a model by its name. The families are data, in families.toml."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Family:
    title: str
    names: str = ""
    hybrid: bool = False
    reasons: bool = True
    tool_parser: str = "PARSER"
    reasoning_parser: str = "PARSER"
    wrong_tool_parsers: list[str] = field(default_factory=list)
    sampling: dict[str, dict[str, float]] = field(default_factory=dict)

    def preset(self, name: str | None) -> dict[str, float]:
        return _families()["default"].sampling[name] | self.sampling.get(name, {}) if name else {}


def family_of(*locations: str | None) -> Family:
    """A folder further up says nothing of a model, so only the last two parts of a path count."""
    names = " ".join("/".join(re.sub(r"/snapshots/\w+", "", text or "").split("/")[-2:]) for text in locations)
    known = (family for family in _families().values() if family.names and re.search(family.names, names, re.I))
    return next(known, _families()["default"])


@cache
def _families() -> dict[str, Family]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {title: Family(title, **entry) for title, entry in entries.items()}
