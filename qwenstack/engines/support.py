"""Which versions of an engine load an architecture or have a parser. A script makes support.json from its source."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from qwenstack.engines.base import Engine
from qwenstack.engines.values import version_number

ARCHITECTURE = "architecture"
"""The other sections of support.json are named after the flag that takes their names."""


@dataclass(frozen=True)
class VersionSpan:
    """The versions that have something. An end is None where nothing beyond it was read."""

    name: str
    first: str | None = None
    lacking_until: str | None = None
    """The newest version before `first` that is known to lack it."""
    dropped_by: str | None = None

    def holds(self, version: str) -> Literal["yes", "no", "maybe"]:
        """Only some versions are read, so one between two of them may go either way."""
        number = version_number(version)
        if self.dropped_by and number >= version_number(self.dropped_by):
            return "no"
        if self.lacking_until is None or (self.first and number >= version_number(self.first)):
            return "yes"
        return "no" if number <= version_number(self.lacking_until) else "maybe"


class EngineSupport:
    def __init__(self, versions: list[str], sections: dict[str, dict[str, str]]) -> None:
        self.versions = versions
        self._sections = {
            section: {name: self._span(name, *ends.split()) for ends, names in spans.items() for name in names.split()}
            for section, spans in sections.items()
        }
        self.flags = [section for section in sections if section != ARCHITECTURE]

    def _span(self, name: str, first: str, last: str) -> VersionSpan:
        before = dict(zip(self.versions[1:], self.versions, strict=False))
        after = dict(zip(self.versions, self.versions[1:], strict=False))
        return VersionSpan(name, first, before.get(first), after.get(last))

    def can_place(self, version: str) -> bool:
        """Whether it is numbered like the versions that were read. A fork's name is not."""
        is_dotted = "." in self.versions[0]
        return bool(version_number(version)) and ("." in version) == is_dotted

    def named(self, section: str, name: str) -> VersionSpan | None:
        return self._sections[section].get(name)

    def of_model_type(self, model_type: str) -> VersionSpan | None:
        """The earliest architecture of this type: `qwen3_5` stands for `qwen35` and `Qwen3_5ForCausalLM` alike."""
        alike = (span for name, span in self._sections[ARCHITECTURE].items() if _stem(name) == _stem(model_type))
        return min(alike, key=lambda span: (bool(span.dropped_by), version_number(span.first or "")), default=None)

    def of_declared(self, names: Sequence[str]) -> VersionSpan:
        """By the names that a model's own files give, any of which will do. No version may have one."""
        known = (span for name in names if (span := self.named(ARCHITECTURE, name)))
        return next(known, VersionSpan(names[0], lacking_until=self.versions[-1]))


def _stem(name: str) -> str:
    return re.sub(r"For[A-Z]\w*$|_text$|[_-]", "", name).lower()


@cache
def support_of(engine: Engine) -> EngineSupport | None:
    file = engine.folder / "support.json"
    if not file.is_file():
        return None
    sections = json.loads(file.read_bytes())
    return EngineSupport(sections.pop("versions"), sections)
