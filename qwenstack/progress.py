"""Says which phase a start is in, and how long it has taken."""

import time
from collections.abc import Callable

Report = Callable[[str], None]

_HEARTBEAT_SECONDS = 15


def silent(_: str) -> None:
    pass


class Progress:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.phase = ""
        self._began = self._said = time.monotonic()

    def enter(self, phase: str, detail: str = "") -> None:
        self.phase = phase
        self.say(detail)

    def say(self, detail: str) -> None:
        self._said = time.monotonic()
        self.report(f"[{self._said - self._began:6.1f} s] {self.phase}" + (f": {detail}" if detail else ""))

    def heartbeat(self, detail: str = "") -> None:
        if time.monotonic() - self._said > _HEARTBEAT_SECONDS:
            self.say(detail)

    def about(self, subject: str) -> "Progress":
        """The progress of one part of the work, on the same clock."""
        part = Progress(lambda text: self.report(f"{subject}: {text}"))
        part._began = self._began
        return part

    def within(self, phase: str) -> Report:
        """For a step that may have nothing to do: the phase is named only if the step speaks."""
        return lambda detail: self.enter(phase, detail)
