"""Weighs what a log held: whose it is, then the root cause, the warnings and what needs no action."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from qwenstack.diagnosis.reading import LogReading, RuleCase
from qwenstack.diagnosis.root import EXCEPTION, UNKNOWN, Clue, placed
from qwenstack.diagnosis.rulebook import SHARED, LogDialect, Place, Rule, asides, dialects, rulebook
from qwenstack.findings import Finding, Severity

_SEVERITIES = ("error", "warning", "info")


def _severity(case: RuleCase) -> Severity:
    if not case.cleared:
        return "error" if case.crashed else case.rule.severity
    return "warning" if case.phase == "serving" and case.rule.severity == "error" else "info"


def _is_fatal(case: RuleCase) -> bool:
    return _severity(case) == "error" and (case.crashed or not case.rule.survivable)


def _rank(case: RuleCase) -> tuple[int, bool, int, bool]:
    """Within one line, the machine's fault comes before what the engine made of it."""
    return _SEVERITIES.index(_severity(case)), not _is_fatal(case), case.hit.position, case.rule.engine != SHARED


def _commonest(engines: Iterable[str]) -> str:
    """None on a tie, since one engine's advice is wrong for another."""
    (first, most), (_, next_most), *_ = [*Counter(filter(None, engines)).most_common(2), (SHARED, 0), (SHARED, 0)]
    return first if most > next_most else SHARED


class LogVerdict:
    def __init__(self, reading: LogReading, engine: str) -> None:
        self._reading, self._died = reading, bool(reading.dead)
        self._known_engine = engine or _commonest(engine for engine, _ in reading.marks)
        self._cases = self._reported()
        self._engine = self._known_engine or _commonest(case.rule.engine for case in self._cases)
        self._dialect = dialects().get(self._engine, LogDialect())

    def findings(self) -> list[Finding]:
        found = [self._finding(case) for case in self._cases]
        errors = [case for case in self._cases if _severity(case) == "error"]
        fatal = [case for case in errors if _is_fatal(case)]
        root = self._reading.clues.root(self._holds, died=self._died)
        if fatal and all(case.rule.symptom for case in fatal) and (place := self._place()):
            first = fatal[0]
            found[: len(fatal)] = [placed(first.hit.evidence, first.phase, *place, self._dialect, died=True)]
        elif root and fatal:
            # A vague rule may name only what followed from the root.
            is_news = root.hit.entry.code == EXCEPTION and not root.outlived
            if is_news and all(case.rule.vague and root.hit.position < case.hit.position for case in fatal):
                found.insert(len(errors), root.finding(self._dialect, died=self._died))
        elif root and (self._died or not errors):
            found.insert(0, self._unknown(root))
        return [self._with_asides(finding) for finding in found]

    def _unknown(self, root: Clue) -> Finding:
        is_failure = self._died or (root.hit.entry.code == EXCEPTION and not root.outlived)
        if is_failure and (place := self._place()):
            return placed(root.evidence, root.phase, *place, self._dialect, died=self._died)
        return root.finding(self._dialect, died=self._died)

    def _place(self) -> tuple[Place, str] | None:
        """The first in the book that the failure passed through, with the line that shows it."""
        for entry in rulebook():
            if isinstance(entry, Place) and entry in self._reading.places and self._engine in (SHARED, entry.engine):
                return entry, self._reading.places[entry].evidence
        return None

    def _holds(self, rule: Rule) -> bool:
        def is_met(signal: str) -> bool:
            return bool(self._known_engine) if signal == "engine" else self._reading.has_seen(rule.engine, signal)

        return (
            (not self._known_engine or rule.engine in (SHARED, self._known_engine))
            and self._reading.cases[rule].times >= rule.times
            and all(map(is_met, rule.needs))
            and not any(map(is_met, rule.lacks))
        )

    def _reported(self) -> list[RuleCase]:
        met = self._reading.cases
        cases = [met[rule] for rule in rulebook() if isinstance(rule, Rule) and rule in met and self._holds(rule)]
        hidden = {code for case in cases if not case.cleared for code in case.rule.hides}
        cases = [case for case in cases if case.rule.code not in hidden]
        fatal = [case for case in cases if _is_fatal(case)]

        def gives_way(case: RuleCase) -> bool:
            if case.rule.severity == "error":
                return any(not other.rule.vague for other in fatal)
            return self._died or bool(fatal)

        by_code: dict[str, RuleCase] = {}
        for case in sorted(cases, key=lambda case: _SEVERITIES.index(_severity(case))):
            if not (case.rule.vague and (case.cleared or gives_way(case))):
                by_code.setdefault(case.rule.code, case)
        return sorted(by_code.values(), key=_rank)

    def _finding(self, case: RuleCase) -> Finding:
        cause, fix = case.hit.fill(case.rule.cause), case.hit.fill(case.rule.fix)
        if case.rule.engine == SHARED and case.rule.code in self._dialect.advice:
            fix += " " + self._dialect.advice[case.rule.code]
        if case.rule.code == "unknown-architecture":
            from qwenstack.diagnosis.too_old import upgrade_advice  # the engines' code is slow to import

            running = self._reading.versions.get(case.rule.engine, "")
            fix = f"{fix} {upgrade_advice(case.rule.engine, case.hit.line, running)}".strip()
        if case.cleared and _severity(case) == "warning":
            cause += " That was while serving; the engine has started again since."
        elif case.cleared:
            cause += " The engine recovered from it."
            fix = f"Nothing to do while the engine runs. If it does stop on this: {fix}"
        return Finding(_severity(case), cause, fix, case.hit.evidence, case.rule.code)

    def _with_asides(self, finding: Finding) -> Finding:
        sentences = [
            aside.text if self._reading.has_seen(aside.engine, aside.signal) else aside.otherwise
            for aside in asides()
            if aside.engine == self._engine and finding.code in aside.codes
        ]
        return replace(finding, fix=" ".join(filter(None, [finding.fix, *sentences])))


def nothing_known(reading: LogReading) -> Finding:
    if "serving" in reading.phases.values():
        fix = "Nothing to do, unless answers are wrong or slow: `qwenstack check` and `qwenstack bench` test that."
        return Finding("info", "No known failure is in this log, and the server became ready.", fix, code=UNKNOWN)
    fix = "Nothing to do, unless something did fail: then pass the whole log, with standard error (2>&1)."
    return Finding("info", "No known failure is in this log.", fix, code=UNKNOWN)
