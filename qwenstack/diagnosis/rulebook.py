"""Loads the rules and signals: each engine's own, and under rules/ those that hold for every engine."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from string import Formatter
from typing import Any

from qwenstack.diagnosis.wording import Phrase, phrases_of
from qwenstack.facts.engine_data import engine_paths, toml_files
from qwenstack.findings import Severity

SHARED = ""
_COMPARISONS = {"<": operator.lt, ">": operator.gt}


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

    def accepts(self, line: str, captured: Mapping[str, str]) -> bool:
        """Whether a lower-case line that has one of the wordings counts."""
        return not any(text in line for text in self.unless)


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
    symptom: bool = False
    """It says how the engine failed but not where, so a place speaks for it."""
    survivable: bool = False
    """It fails one request, so it does not explain why an engine died."""
    needs: Sequence[str] = ()
    """Signals, shared or of the same engine, that must be somewhere in the log too."""
    lacks: Sequence[str] = ()
    """Signals that must be nowhere in it."""
    only_if: Sequence[str] = ()
    """Comparisons of what a wording captured, such as `tokens > 1000` or `keys != values`."""
    phase: str = ""
    """The only phase in which the line means this."""
    times: int = 1
    """How many such lines it takes, with no recovery between them."""
    when: Sequence[Mapping[str, str]] = ()
    except_when: Mapping[str, str] = field(default_factory=dict)
    """These two tell the failure from a recipe, before the start. `engines.risks` reads them."""

    @cached_property
    def names(self) -> set[str]:
        """What the cause and the fix take from the log."""
        return {name for _, name, _, _ in Formatter().parse(self.cause + self.fix) if name}

    def accepts(self, line: str, captured: Mapping[str, str]) -> bool:
        return (
            super().accepts(line, captured)
            and self.names <= captured.keys()
            and all(_is_true(comparison, captured) for comparison in self.only_if)
        )


def _is_true(comparison: str, captured: Mapping[str, str]) -> bool:
    left, sign, right = (captured.get(word, word) for word in comparison.split())
    return left != right if sign == "!=" else _COMPARISONS[sign](float(left), float(right))


@dataclass(frozen=True, eq=False, kw_only=True)
class Place(Signal):
    """A part of an engine. It explains any failure inside it that no rule knows."""

    where: str
    fix: str
    steps: Sequence[str] = ()
    """The wordings that announce work there. The others count only in a frame of a backtrace."""
    cleared_by: Sequence[str] = ("ready", "busy", "progress", "step-done")

    def accepts(self, line: str, captured: Mapping[str, str]) -> bool:
        is_frame = any(re.search(frame, line) for frame in dialects()[self.engine].frames)
        return super().accepts(line, captured) and (is_frame or any(step in line for step in self.steps))


@dataclass(frozen=True, kw_only=True)
class Aside:
    """A sentence for the fixes of some codes, which depends on whether the log holds a signal."""

    engine: str
    codes: Sequence[str]
    signal: str
    text: str
    otherwise: str = ""


@dataclass(frozen=True, kw_only=True)
class LogDialect:
    """What is particular to one engine's log, apart from its rules and signals."""

    title: str = "The engine"
    tracker: str = "the engine's issue tracker"
    prefixes: Sequence[str] = ()
    """Patterns for what its logger puts before a message."""
    quotations: Sequence[str] = ()
    """Lower-case patterns for lines that repeat a user's text, which may well speak of errors."""
    frames: Sequence[str] = ()
    """Lower-case patterns for the lines that say where in its code a failure happened."""
    timing: str = ""
    """A pattern for how fast a request was answered: its `speed`, and where they are logged `tokens` and `context`."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """What it adds to the fix of a shared rule, by code, and to that of an unknown failure, by phase."""


def engine_folders() -> dict[str, Path]:
    """Where each engine keeps what is known about its log."""
    return engine_paths("logs")


@cache
def _files() -> list[tuple[str, dict[str, Any]]]:
    folders = engine_folders() | {SHARED: Path(__file__).with_name("rules")}
    return [(engine, file) for engine, folder in folders.items() for file in toml_files(folder)]


@cache
def dialects() -> dict[str, LogDialect]:
    return {engine: LogDialect(**file["dialect"]) for engine, file in _files() if "dialect" in file}


@cache
def asides() -> list[Aside]:
    return [Aside(engine=engine, **entry) for engine, file in _files() for entry in file.get("aside", [])]


@cache
def rulebook() -> list[Signal]:
    """Every rule, then every signal, then every place; an engine's own before the shared ones."""
    kinds: dict[str, type[Signal]] = {"rule": Rule, "signal": Signal, "place": Place}
    return [
        kind(engine=engine, **entry)
        for table, kind in kinds.items()
        for engine, file in _files()
        for entry in file.get(table, [])
    ]
