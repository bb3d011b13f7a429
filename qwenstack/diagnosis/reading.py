"""What is kept of a log as its lines go by: the rules that it met, how far each service got, and how it ended."""

from dataclasses import dataclass

from qwenstack.diagnosis.hits import Hit
from qwenstack.diagnosis.root import CLUES, CRASH, Clue, Clues
from qwenstack.diagnosis.rulebook import SHARED, Place, Rule

_PHASE_AFTER = {"building": "building", "starting": "starting", "ready": "serving", "busy": "serving"}
_ENDS = (CRASH, "death", "aftermath")
_MOST_SERVICES = 100  # memory stays flat whatever the log holds


@dataclass
class RuleCase:
    """All that is kept of one rule's matches, however many there are."""

    rule: Rule
    hit: Hit
    phase: str
    times: int = 0
    cleared: bool = False
    crashed: bool = False
    """The process aborted with this very line."""


class LogReading:
    def __init__(self) -> None:
        self.cases: dict[Rule, RuleCase] = {}
        self.places: dict[Place, Hit] = {}
        self.clues = Clues()
        self.marks: set[tuple[str, str]] = set()
        self.phases: dict[str, str] = {}
        self.versions: dict[str, str] = {}
        """What each engine says that it is."""
        self.dead: set[str] = set()
        self._crashed: set[str] = set()
        self._seen: set[tuple[str, str]] = set()
        self._statement: Hit | None = None
        self._position = -1
        self._on_line: list[Hit] = []

    def has_seen(self, engine: str, signal: str) -> bool:
        return (engine, signal) in self._seen or (SHARED, signal) in self._seen

    def ends_a_crash(self, hit: Hit) -> bool:
        """Whether the line shows a server that crashed at work to be ready again."""
        return hit.entry.code == "ready" and hit.service in self._crashed

    def note(self, hit: Hit) -> None:
        if hit.position != self._position:
            self._position, self._on_line = hit.position, []
        entry, phase = hit.entry, self.phases.get(hit.service, "")
        if isinstance(entry, Rule):
            self._note_rule(entry, hit, phase)
        elif isinstance(entry, Place):
            self.places.setdefault(entry, hit)
        else:
            self._note_signal(hit, phase)

    def _note_rule(self, rule: Rule, hit: Hit, phase: str) -> None:
        if rule.phase not in ("", phase) or any(other.entry is rule for other in self._on_line):
            return
        if rule not in self.cases or self.cases[rule].cleared:
            self.cases[rule] = RuleCase(rule, hit, phase)
        self.cases[rule].times += 1
        self._on_line.append(hit)

    def _note_signal(self, hit: Hit, phase: str) -> None:
        signal = hit.entry.code
        if signal in CLUES:
            self._note_trouble(hit, phase)
        elif signal == "engine":
            self.marks.add((hit.entry.engine, hit.matched.lower()))
        elif signal == "version":
            self.versions[hit.entry.engine] = hit.captured["version"]
        elif signal == "assert":
            self._statement = hit
        else:
            self._note_progress(signal, hit.service)
        # A process crashes in the same way whichever engine's wording shows it.
        self._seen.add((SHARED if signal == CRASH else hit.entry.engine, signal))
        self._on_line.append(hit)

    def _note_trouble(self, hit: Hit, phase: str) -> None:
        signal = hit.entry.code
        rules = frozenset(other.entry for other in self._on_line if isinstance(other.entry, Rule))
        self._clear(signal, hit.service)
        if signal in _ENDS and len(self.dead) < _MOST_SERVICES:
            self.dead.add(hit.service)
            if signal == CRASH and phase != "starting":
                self._crashed.add(hit.service)
        for rule in rules:
            self.cases[rule].crashed |= signal == CRASH
        if signal == CRASH or not any(other.entry.code == "aftermath" for other in self._on_line):
            is_bare = hit.line.rstrip(": ").endswith("AssertionError")
            self.clues.add(Clue(hit, phase, rules, self._statement if is_bare else None))

    def _note_progress(self, signal: str, service: str) -> None:
        if signal == "ready":
            self.clues.forget(service)
            self.dead.discard(service)
            self._crashed.discard(service)
        elif signal in ("busy", "progress"):
            if service in self.dead:
                return  # its other processes go on for a while
            self.clues.outlive(service)
        elif signal == "starting" and service not in self.phases and service not in self.dead:
            self.clues.outlive(service)  # what a launcher said before it started the engine
        self._clear(signal, service)
        if signal in _PHASE_AFTER and (service in self.phases or len(self.phases) < _MOST_SERVICES):
            self.phases[service] = _PHASE_AFTER[signal]

    def _clear(self, signal: str, service: str) -> None:
        for case in self.cases.values():
            if not case.cleared and case.rule.severity != "info" and signal in case.rule.cleared_by:
                case.cleared = case.hit.service == service
        for place, hit in list(self.places.items()):
            if signal in place.cleared_by and hit.service == service:
                del self.places[place]
