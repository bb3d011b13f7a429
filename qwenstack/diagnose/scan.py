"""Weighs what a log holds: the root cause first, then warnings, then what needs no action."""

from collections.abc import Iterable
from dataclasses import dataclass

from qwenstack.diagnose.blocks import text_blocks
from qwenstack.diagnose.hits import Hit, hits
from qwenstack.diagnose.rulebook import Rule, rulebook
from qwenstack.findings import Finding, Severity, errors_in

UNKNOWN = "unknown"

_READY = "ready"
_CLUES = ("exception", "complaint")  # signals of trouble, the more telling first
_SEVERITIES = ("error", "warning", "info")


@dataclass
class _Case:
    """All that is kept of one rule's matches, however many there are."""

    rule: Rule
    hit: Hit
    struck_while_serving: bool
    cleared: bool = False

    @property
    def severity(self) -> Severity:
        if not self.cleared:
            return self.rule.severity
        return "warning" if self.struck_while_serving and self.rule.severity == "error" else "info"

    def finding(self) -> Finding:
        cause, fix = self.hit.fill(self.rule.cause), self.hit.fill(self.rule.fix)
        if self.cleared and self.severity == "warning":
            cause += " That was while serving; the engine has started again since."
        elif self.cleared:
            cause += " The engine recovered from it."
            fix = f"Nothing to do while the engine runs. If it does stop on this: {fix}"
        return Finding(self.severity, cause, fix, self.hit.evidence, self.rule.code)


class _Reading:
    def __init__(self) -> None:
        self.cases: dict[Rule, _Case] = {}
        self.clues: dict[str, Hit] = {}
        self.serving: set[str] = set()
        self.explained_position = -1

    def note(self, hit: Hit) -> None:
        entry = hit.entry
        if isinstance(entry, Rule):
            self.explained_position = hit.position
            if entry not in self.cases or self.cases[entry].cleared:
                self.cases[entry] = _Case(entry, hit, hit.service in self.serving)
        elif entry.code not in _CLUES:
            self._clear(entry.code, hit.service)
        elif hit.position != self.explained_position:
            self.clues.setdefault(entry.code, hit)

    def _clear(self, signal: str, service: str) -> None:
        for case in self.cases.values():
            if not case.cleared and case.rule.severity != "info" and signal in case.rule.cleared_by:
                case.cleared = case.hit.service == service
        if signal == _READY:
            self.clues = {code: clue for code, clue in self.clues.items() if clue.service != service}
            if len(self.serving) < 100:  # memory stays flat whatever the log holds
                self.serving.add(service)

    def findings(self) -> list[Finding]:
        cases = [self.cases[rule] for rule in rulebook() if isinstance(rule, Rule) and rule in self.cases]
        standing = [case.rule for case in cases if not case.cleared]
        hidden = {code for rule in standing for code in rule.hides}
        explained = any(rule.severity == "error" and not rule.vague for rule in standing)
        by_code: dict[str, _Case] = {}
        for case in sorted(cases, key=lambda case: _SEVERITIES.index(case.severity)):
            if case.rule.code not in hidden and not (case.rule.vague and (explained or case.cleared)):
                by_code.setdefault(case.rule.code, case)
        ordered = sorted(by_code.values(), key=lambda case: (_SEVERITIES.index(case.severity), case.hit.position))
        found = [case.finding() for case in ordered]
        if not errors_in(found) and (self.clues or not found):
            found.insert(0, self._unknown())
        return found

    def _unknown(self) -> Finding:
        clue = next((self.clues[code] for code in _CLUES if code in self.clues), None)
        if clue:
            return Finding(
                "info",
                "qwenstack does not know this failure. The first sign of trouble is the line below.",
                "Read the log from that line on, and search the engine's issue tracker for it. "
                "`qwenstack doctor` checks the machine.",
                clue.evidence,
                UNKNOWN,
            )
        if self.serving:
            return Finding("info", "No known failure is in this log, and the server became ready.", code=UNKNOWN)
        return Finding(
            "info",
            "No known failure is in this log.",
            "Nothing to do, unless something did fail: then pass the whole log, with standard error (2>&1).",
            code=UNKNOWN,
        )


def diagnose_stream(chunks: Iterable[bytes]) -> list[Finding]:
    """Never empty: a log with nothing known in it gives one `unknown` finding."""
    reading = _Reading()
    for hit in hits(text_blocks(chunks)):
        reading.note(hit)
    return reading.findings()


def diagnose_text(text: str) -> list[Finding]:
    return diagnose_stream([text.encode(errors="replace")])
