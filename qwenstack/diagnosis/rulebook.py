"""Loads the rules and signals: each engine's own, and under rules/ those that hold for every engine."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from qwenstack.diagnosis.wording import Phrase, phrases_of
from qwenstack.facts.engine_data import engine_paths
from qwenstack.findings import Severity

SHARED = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal:
    """A kind of log line that is no finding by itself, such as the one that says the server is ready."""

    engine: str
    code: str
    wordings: Sequence[str]
    samples: Sequence[str]
    unless: Sequence[str] = ()
    """A line that holds one of these lower-case phrases does not count."""
    once: bool = False
    """It matters only whether the log has such a line, so the search may stop at the first."""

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
    survivable: bool = False
    """It fails one request, so it does not explain why an engine died."""
    needs: Sequence[str] = ()
    """Signals of the same engine that must be somewhere in the log too."""
    phase: str = ""
    """The only phase in which the line means this."""
    times: int = 1
    """How many such lines it takes, with no recovery between them."""


@dataclass(frozen=True, kw_only=True)
class LogDialect:
    """What is particular to one engine's log, apart from its rules and signals."""

    title: str = "The engine"
    tracker: str = "the engine's issue tracker"
    prefixes: Sequence[str] = ()
    """Patterns for what its logger puts before a message."""
    quotations: Sequence[str] = ()
    """Lower-case patterns for lines that repeat a user's text, which may well speak of errors."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """What it adds to the fix of a shared rule, by code, and to that of an unknown failure, by phase."""


def engine_folders() -> dict[str, Path]:
    """Where each engine keeps what is known about its log."""
    return engine_paths("logs")


@cache
def _files() -> list[tuple[str, dict[str, Any]]]:
    folders = engine_folders() | {SHARED: Path(__file__).with_name("rules")}
    paths = [(engine, path) for engine, folder in folders.items() for path in sorted(folder.glob("*.toml"))]
    return [(engine, tomllib.loads(path.read_text("utf-8"))) for engine, path in paths]


@cache
def dialects() -> dict[str, LogDialect]:
    return {engine: LogDialect(**file["dialect"]) for engine, file in _files() if "dialect" in file}


@cache
def rulebook() -> list[Signal]:
    """Every rule and then every signal, an engine's own before the shared ones."""
    rules = [Rule(engine=engine, **entry) for engine, file in _files() for entry in file.get("rule", [])]
    return [*rules, *(Signal(engine=engine, **entry) for engine, file in _files() for entry in file.get("signal", []))]
