"""Keeps a model's output from steering the terminal."""

import re

_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_UNFINISHED = re.compile(r"(?:(?:\x1b\[|\x9b)[0-?]*[ -/]*|\x1b[\]PX^_][^\x07\x1b\n]*\x1b?|\x1b)\Z")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")
_LONGEST_HELD = 256


class TerminalText:
    """A sequence may arrive a token at a time, so its start is held back until the rest is there."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, text: str) -> str:
        text = _SEQUENCE.sub("", self._held + text)
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_HELD))
        self._held = unfinished[0] if unfinished else ""
        return _CONTROL.sub("", text[: len(text) - len(self._held)])

    def finish(self) -> str:
        held, self._held = self._held, ""
        return _CONTROL.sub("", held)
