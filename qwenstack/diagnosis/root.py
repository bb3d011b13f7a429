"""The root error of a failure that no rule knows, and what to try about it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from qwenstack.diagnosis.hits import Hit
from qwenstack.diagnosis.rulebook import LogDialect, Place, Rule
from qwenstack.findings import Finding

UNKNOWN = "unknown"
EXCEPTION = "exception"
CRASH = "crash"
CLUES = (EXCEPTION, "complaint", CRASH, "death", "aftermath", "symptom")  # signals of trouble, the most telling first

_SEARCH_WORDS = 12
_TRY = {
    "building": "Build a commit that is known to compile.",
    "starting": "Take out the flags and variables that you added, or try another engine version (`--set image=`). "
    "`qwenstack doctor` checks the machine.",
    "serving": "If it recurs, turn speculation off (`--set speculative_tokens=0`), or try another engine version "
    "(`--set image=`).",
    "": "Undo your last change, or try another engine version (`--set image=`). `qwenstack doctor` checks the machine.",
}


@dataclass
class Clue:
    hit: Hit
    phase: str
    rules: frozenset[Rule]
    """Those that match its line. Whether they hold for this log is known only at its end."""
    statement: Hit | None = None
    """The failed `assert`, where the exception says nothing itself."""
    outlived: bool = False

    @property
    def evidence(self) -> str:
        return ": ".join(hit.evidence.rstrip(":") for hit in (self.hit, self.statement) if hit)

    def finding(self, dialect: LogDialect, *, died: bool) -> Finding:
        what = _what_happened(dialect, self.phase, died=died)
        if self.hit.entry.code in CLUES[:2]:
            cause = f"{what}. qwenstack does not know this failure; its root error is the line below."
            search = _search(dialect, self.evidence)
        elif self.hit.entry.code == CRASH:
            cause = f"{what}. It crashed on a fault of its own; nothing killed it."
            search = (
                "The lines before the crash show what it was doing, and standard error (2>&1) may hold a backtrace."
            )
        else:
            cause = f"{what}, and this log does not say why."
            search = "Pass the whole log, with standard error (2>&1), and look for a kill or an Xid in `sudo dmesg`."
        fix = " ".join(filter(None, [_TRY[self.phase], dialect.advice.get(self.phase), search]))
        return Finding("error" if died else "warning", cause, fix, self.evidence, UNKNOWN)


def placed(error: str, phase: str, place: Place, line: str, dialect: LogDialect, *, died: bool) -> Finding:
    """A failure that no rule knows, explained by the part of the engine that `line` shows it in."""
    cause = f"{_what_happened(dialect, phase, died=died)}, {place.where}."
    evidence = error if line in error else f"{error} ... {line}"
    return Finding(
        "error" if died else "warning", cause, f"{place.fix} {_search(dialect, error)}", evidence, place.code
    )


def _what_happened(dialect: LogDialect, phase: str, *, died: bool) -> str:
    return f"{dialect.title} {'died' if died else 'reported an error'}" + (phase and f" while {phase}")


def _search(dialect: LogDialect, error: str) -> str:
    return f'Search {dialect.tracker} for "{search_phrase(error)}".'


class Clues:
    """The first clue of each kind in the latest trouble. Under chained tracebacks, the first is the innermost."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, frozenset[Rule]], Clue] = {}

    def add(self, clue: Clue) -> None:
        key = clue.hit.entry.code, clue.rules
        if key not in self._first or self._first[key].outlived:
            self._first[key] = clue

    def outlive(self, service: str) -> None:
        for clue in self._first.values():
            clue.outlived |= clue.hit.service == service

    def forget(self, service: str) -> None:
        self._first = {key: clue for key, clue in self._first.items() if clue.hit.service != service}

    def root(self, holds: Callable[[Rule], bool], *, died: bool) -> Clue | None:
        """Of what the engine went on from, only an exception is worth showing, and it explains no death."""
        open_ = [
            clue
            for (kind, rules), clue in self._first.items()
            if not any(map(holds, rules)) and not (clue.outlived and (died or kind != EXCEPTION))
        ]
        return min(open_, key=lambda clue: (CLUES.index(clue.hit.entry.code), clue.hit.position), default=None)


def search_phrase(line: str) -> str:
    """Its plain words, without the folders, addresses and numbers that differ from one report to the next."""
    words = re.findall(r"\b[A-Za-z_][\w.-]*\w", re.sub(r"\S*\$\S*|\S*[/\\]", " ", line), re.ASCII)
    return " ".join([word for word in words if not re.search(r"\d{4}", word)][:_SEARCH_WORDS])
