"""Runs a probe that may fail or hang, and makes a finding of either."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding

T = TypeVar("T")


class Probe(Generic[T]):
    """Starts at once, on a thread that does not keep the program from ending."""

    def __init__(self, what: str, by_hand: str, action: Callable[[], T], seconds: float) -> None:
        self._what, self._fix, self._seconds = what, f"See for yourself: {by_hand}", seconds
        self._deadline = time.monotonic() + seconds
        self._result: T | None = None
        self._problems: list[Finding] = []
        self._thread = threading.Thread(target=self._run, args=(action,), daemon=True)
        self._thread.start()

    def outcome(self) -> tuple[T | None, list[Finding]]:
        self._thread.join(max(self._deadline - time.monotonic(), 0))
        if self._thread.is_alive():
            cause = f"The check of {self._what} gave no answer in {self._seconds:g} s."
            return None, [Finding("error", cause, self._fix, code="probe-hung")]
        return self._result, self._problems

    def _run(self, action: Callable[[], T]) -> None:
        try:
            self._result = action()
        except QwenstackError as error:
            self._problems = error.findings
        except Exception as error:  # doctor is what people run when things are broken in ways nobody foresaw
            evidence = f"{type(error).__name__}: {error}"
            self._problems = [
                Finding("warning", f"The check of {self._what} failed.", self._fix, evidence, "probe-failed")
            ]
