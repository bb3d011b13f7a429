"""Weighs what a log holds: whose it is and how it ends, then the root cause, warnings and what needs no action."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from qwenstack.diagnosis.blocks import BLOCK_SIZE, text_blocks
from qwenstack.diagnosis.hits import Hit, hits
from qwenstack.diagnosis.root import CLUES, EXCEPTION, UNKNOWN, Clue, Clues
from qwenstack.diagnosis.rulebook import SHARED, LogDialect, Rule, dialects, rulebook
from qwenstack.findings import Finding, Severity

_SEVERITIES = ("error", "warning", "info")
_PHASE_AFTER = {"building": "building", "starting": "starting", "ready": "serving", "busy": "serving"}
_MOST_SERVICES = 100  # memory stays flat whatever the log holds


@dataclass
class _Case:
    """All that is kept of one rule's matches, however many there are."""

    rule: Rule
    hit: Hit
    phase: str
    times: int = 0
    cleared: bool = False

    @property
    def severity(self) -> Severity:
        if not self.cleared:
            return self.rule.severity
        return "warning" if self.phase == "serving" and self.rule.severity == "error" else "info"

    @property
    def rank(self) -> tuple[int, bool, int, bool]:
        """Within one line, the machine's fault comes before what the engine made of it."""
        return _SEVERITIES.index(self.severity), self.rule.survivable, self.hit.position, self.rule.engine != SHARED

    def finding(self, dialect: LogDialect) -> Finding:
        cause, fix = self.hit.fill(self.rule.cause), self.hit.fill(self.rule.fix)
        if self.rule.engine == SHARED and self.rule.code in dialect.advice:
            fix += " " + dialect.advice[self.rule.code]
        if self.cleared and self.severity == "warning":
            cause += " That was while serving; the engine has started again since."
        elif self.cleared:
            cause += " The engine recovered from it."
            fix = f"Nothing to do while the engine runs. If it does stop on this: {fix}"
        return Finding(self.severity, cause, fix, self.hit.evidence, self.rule.code)


class _Reading:
    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.cases: dict[Rule, _Case] = {}
        self.clues = Clues()
        self.seen: set[tuple[str, str]] = set()
        self.marks: set[tuple[str, str]] = set()
        self.phases: dict[str, str] = {}
        self.dead: set[str] = set()
        self.statement: Hit | None = None
        self.position = -1
        self.on_line: list[Hit] = []

    def note(self, hit: Hit) -> None:
        if hit.position != self.position:
            self.position, self.on_line = hit.position, []
        entry, service = hit.entry, hit.service
        phase = self.phases.get(service, "")
        if isinstance(entry, Rule):
            if entry.phase not in ("", phase) or any(other.entry is entry for other in self.on_line):
                return
            if entry not in self.cases or self.cases[entry].cleared:
                self.cases[entry] = _Case(entry, hit, phase)
            self.cases[entry].times += 1
        elif entry.code in CLUES:
            self._note_trouble(hit, phase)
        elif entry.code == "engine":
            self.marks.add((entry.engine, hit.matched.lower()))
        elif entry.code == "assert":
            self.statement = hit
        else:
            self._note_progress(entry.code, service)
        self.seen.add((entry.engine, entry.code))
        self.on_line.append(hit)

    def _note_trouble(self, hit: Hit, phase: str) -> None:
        self._clear(hit.entry.code, hit.service)
        if hit.entry.code in ("death", "aftermath") and len(self.dead) < _MOST_SERVICES:
            self.dead.add(hit.service)
        if not any(other.entry.code == "aftermath" for other in self.on_line):
            rules = frozenset(other.entry for other in self.on_line if isinstance(other.entry, Rule))
            is_bare = hit.line.rstrip(": ").endswith("AssertionError")
            self.clues.add(Clue(hit, phase, rules, self.statement if is_bare else None))

    def _note_progress(self, signal: str, service: str) -> None:
        if signal == "ready":
            self.clues.forget(service)
            self.dead.discard(service)
        elif signal in ("busy", "progress"):
            if service in self.dead:
                return  # its other processes go on for a while
            self.clues.outlive(service)
        self._clear(signal, service)
        if signal in _PHASE_AFTER and (service in self.phases or len(self.phases) < _MOST_SERVICES):
            self.phases[service] = _PHASE_AFTER[signal]

    def _clear(self, signal: str, service: str) -> None:
        for case in self.cases.values():
            if not case.cleared and case.rule.severity != "info" and signal in case.rule.cleared_by:
                case.cleared = case.hit.service == service

    def _holds(self, rule: Rule) -> bool:
        return (
            (not self.engine or rule.engine in (SHARED, self.engine))
            and self.cases[rule].times >= rule.times
            and all(self.engine if need == "engine" else (rule.engine, need) in self.seen for need in rule.needs)
        )

    def _reported(self) -> list[_Case]:
        cases = [self.cases[rule] for rule in rulebook() if isinstance(rule, Rule) and rule in self.cases]
        cases = [case for case in cases if self._holds(case.rule)]
        standing = [case.rule for case in cases if not case.cleared]
        hidden = {code for rule in standing for code in rule.hides}
        causes = [rule for rule in standing if rule.code not in hidden]
        explained = any(rule.severity == "error" and not (rule.vague or rule.survivable) for rule in causes)
        by_code: dict[str, _Case] = {}
        for case in sorted(cases, key=lambda case: _SEVERITIES.index(case.severity)):
            if case.rule.code not in hidden and not (case.rule.vague and (explained or case.cleared)):
                by_code.setdefault(case.rule.code, case)
        return sorted(by_code.values(), key=lambda case: case.rank)

    def findings(self) -> list[Finding]:
        self.engine = self.engine or _commonest(engine for engine, _ in self.marks)
        cases = self._reported()
        dialect = dialects().get(self.engine or _commonest(case.rule.engine for case in cases), LogDialect())
        found = [case.finding(dialect) for case in cases]
        errors = [case for case in cases if case.severity == "error"]
        fatal = [case for case in errors if not case.rule.survivable]
        root = self.clues.root(self._holds, died=bool(self.dead))
        if root and fatal:
            # A vague rule may name only what followed from the root.
            is_news = root.hit.entry.code == EXCEPTION and not root.outlived
            if is_news and all(case.rule.vague and root.hit.position < case.hit.position for case in fatal):
                found.insert(len(errors), root.finding(dialect, died=bool(self.dead)))
        elif root and (self.dead or not errors):
            found.insert(0, root.finding(dialect, died=bool(self.dead)))
        if found:  # beside trouble, nothing is called harmless
            return [finding for finding in found if finding.severity != "info"] or found
        if "serving" in self.phases.values():
            return [Finding("info", "No known failure is in this log, and the server became ready.", code=UNKNOWN)]
        fix = "Nothing to do, unless something did fail: then pass the whole log, with standard error (2>&1)."
        return [Finding("info", "No known failure is in this log.", fix, code=UNKNOWN)]


def _commonest(engines: Iterable[str]) -> str:
    """None on a tie, since one engine's advice is wrong for another."""
    (first, most), (_, next_most), *_ = [*Counter(filter(None, engines)).most_common(2), (SHARED, 0), (SHARED, 0)]
    return first if most > next_most else SHARED


def diagnose_stream(chunks: Iterable[bytes], engine: str = SHARED) -> list[Finding]:
    """Never empty: a log with nothing known in it gives one `unknown` finding. Without `engine`, the log tells it."""
    reading = _Reading(engine)
    for hit in hits(text_blocks(chunks)):
        reading.note(hit)
    return reading.findings()


def diagnose_text(text: str, engine: str = SHARED) -> list[Finding]:
    starts = range(0, len(text), BLOCK_SIZE)
    return diagnose_stream((text[start : start + BLOCK_SIZE].encode(errors="replace") for start in starts), engine)
