"""Loads the rules and signals under rules/."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from qwenstack.diagnose.wording import Phrase, phrases_of
from qwenstack.findings import Severity


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal:
    """A kind of log line that is no finding by itself, such as the one that says the server is ready."""

    code: str
    wordings: Sequence[str]
    samples: Sequence[str]
    unless: Sequence[str] = ()
    """A line that holds one of these lower-case phrases does not count."""

    @cached_property
    def phrases(self) -> list[Phrase]:
        return [phrase for wording in self.wordings for phrase in phrases_of(wording)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(Signal):
    """Rules may share a code. The first in the book that a log matches speaks for it."""

    cause: str
    fix: str
    """Both may name what a wording captured, as `{port}`."""
    severity: Severity = "error"
    cleared_by: Sequence[str] = ("ready",)
    """Signals that, later in the log, show that the program got past this."""
    hides: Sequence[str] = ()
    """Codes that only follow from this one."""
    vague: bool = False
    """Reported only when no other rule names an error."""


@cache
def rulebook() -> list[Signal]:
    """Every rule, in the order of the files, and then every signal."""
    files = [tomllib.loads(path.read_text("utf-8")) for path in sorted(Path(__file__).parent.glob("rules/*.toml"))]
    rules = [Rule(**entry) for file in files for entry in file.get("rule", [])]
    return [*rules, *(Signal(**entry) for file in files for entry in file.get("signal", []))]
