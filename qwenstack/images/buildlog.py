"""Follows Buildx's plain output: what to show while it runs, and what to show when it fails."""

import re
from collections import defaultdict, deque

_STEP = re.compile(r"#\d+ (\[(?!internal|auth)[^\]]+\] .*)")
_STEP_OUTPUT = re.compile(r"#(\d+) \d+\.\d+ ")
_STEP_FAILED = re.compile(r"#(\d+) ERROR")
_NINJA_OR_MAKE = re.compile(r"\[(?:(\d+)/([1-9]\d*)| *(\d+)%)\] ")
_COMPILER_ERROR = re.compile(
    r"[\d)]: (?:fatal |catastrophic )?error\b|: (?:fatal|internal compiler) error: |^CMake Error"
    r"|^(?:nvcc|ptxas)\b.* (?:fatal|error) *:|undefined reference to|ld: cannot find"
)
_NO_WEB_UI = "UI: no assets available"
_WITHOUT_BATCHES = ("A batch did not compile", "A unity group did not compile")
_ERROR_LINES = 4
_TAIL_LINES = 8
_PERCENT_STEP = 5


class BuildLog:
    def __init__(self) -> None:
        self.compiler_error: list[str] = []
        """The first one, with the lines after it. Parallel jobs bury it under later output."""
        self._tails: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_TAIL_LINES))
        self._failed_step = ""
        self._steps: set[str] = set()
        self._percent = 0

    @property
    def evidence(self) -> str:
        """The compiler's error, or else the failed step's last words, or else Buildx's own."""
        return "\n".join(self.compiler_error or self._tails[self._failed_step] or self._tails[""])

    def read(self, line: str) -> str | None:
        """Take in one line, and return the progress that it shows."""
        line = line.rstrip()[:1000]
        prefix = _STEP_OUTPUT.match(line)
        text = line[prefix.end() :] if prefix else line
        if text:
            self._tails[prefix[1] if prefix else ""].append(text)
        if failed := _STEP_FAILED.match(line):
            self._failed_step = self._failed_step or failed[1]
        if not prefix:
            return self._new_step(line)
        if text.startswith(_WITHOUT_BATCHES):  # the errors so far may be the batch's, not the source's
            self.compiler_error, self._percent = [], 0
            return text
        if 0 < len(self.compiler_error) < _ERROR_LINES or (not self.compiler_error and _COMPILER_ERROR.search(text)):
            self.compiler_error.append(text)
        if _NO_WEB_UI in text:
            return "warning: the web UI could not be downloaded, so this image will serve the API only"
        return self._compiled(text)

    def _new_step(self, line: str) -> str | None:
        step = _STEP.match(line)
        if not step or step[1] in self._steps:
            return None
        self._steps.add(step[1])
        return " ".join(step[1].split())[:90]

    def _compiled(self, text: str) -> str | None:
        match = _NINJA_OR_MAKE.match(text)
        if not match:
            return None
        percent = int(match[3]) if match[3] else 100 * int(match[1]) // int(match[2])
        if percent // _PERCENT_STEP <= self._percent // _PERCENT_STEP:
            return None
        self._percent = percent
        return f"compiling, {percent}%"
