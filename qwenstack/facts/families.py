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
    template: str = ""
    pooling: str = ""
    query_prefix: str = ""
    efforts: list[str] = field(default_factory=list)
    sampling: dict[str, dict[str, float]] = field(default_factory=dict)

    def preset(self, name: str | None) -> dict[str, float]:
        return _families()["default"].sampling[name] | self.sampling.get(name, {}) if name else {}

    def effort_fault(self, effort: str) -> tuple[str, str] | None:
        """Why the model cannot take this effort, and what it can take. A model of no known family may take any."""
        if not self.names or effort in self.efforts:
            return None
        if self.efforts:
            return f"{self.title} has no effort {effort}.", f"Use one of: {', '.join(self.efforts)}."
        return f"{self.title} has no levels of effort.", "Leave the effort out, or turn thinking off."


def template_named(name: str) -> str:
    """A built-in chat template, with those that it includes written out, since an engine takes one text."""
    text = (Path(__file__).with_name("templates") / f"{name}.jinja").read_text("utf-8")
    return re.sub(r"\{% include '(.+)' %\}\n", lambda included: template_named(included[1]), text)


def family_of(model: str | None, file: str | None = None) -> Family:
    """A folder further up says nothing of a model, so only the last two parts of a path count."""
    names = " ".join("/".join(re.sub(r"/snapshots/\w+", "", text or "").split("/")[-2:]) for text in (model, file))
    known = (family for family in _families().values() if family.names and re.search(family.names, names, re.I))
    return next(known, None) or _of_listed(model or "") or _families()["default"]


def family_titles() -> list[str]:
    return list(_families())


def _of_listed(repository: str) -> Family | None:
    """A model whose name tells nothing may have a data file that names its family."""
    from qwenstack.facts.models.entries import entry_of  # reading every model's file is slow, and seldom needed

    entry = entry_of(repository) if repository.count("/") == 1 else None
    return _families().get(entry.family) if entry else None


@cache
def _families() -> dict[str, Family]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {title: Family(title, **entry) for title, entry in entries.items()}
