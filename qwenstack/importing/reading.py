"""What all readers of one file share: the limits, the values given by the user, and the notes so far."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from qwenstack.errors import InputError
from qwenstack.findings import Finding, Severity
from qwenstack.importing.secrets import is_secret
from qwenstack.importing.unknown import how_to_supply, is_unknown, shown, unknown_names
from qwenstack.textfile import read_text

MAX_STEPS = 40_000
"""Lines and pieces of words, counted when read and again each time they are expanded."""
MAX_EXPANDED = 2 * 1024 * 1024
MAX_NESTING = 50


class OverLimit(InputError):
    """Reading the text some other way cannot help."""


@dataclass
class Reading:
    source: str
    folder: Path | None = None
    """Where the file lies; None for standard input."""
    given: Mapping[str, str] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)
    """Values that must reach neither the recipe nor a message."""
    _steps: int = 0
    _characters: int = 0
    _depth: int = 0

    def spend(self, steps: int = 1, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if self._steps > MAX_STEPS:
            raise self._over(f"takes more than the limit of {MAX_STEPS} steps to read")
        if self._characters > MAX_EXPANDED:
            raise self._over(f"expands to more than the limit of {MAX_EXPANDED >> 20} MiB")

    def counted(self, text: str) -> str:
        self.spend(characters=len(text))
        return text

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise self._over(f"is nested deeper than the limit of {MAX_NESTING} levels")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def _over(self, what: str) -> OverLimit:
        return OverLimit(f"{self.source} {what}.", "Import just the launch command and the variables that it uses.")

    def unclosed(self, what: str, line: int) -> InputError:
        return InputError(
            f"{self.source}:{line}: this {what} is never closed.", "Check that the whole text was copied."
        )

    def note(self, cause: str, fix: str = "", *, severity: Severity = "warning", code: str = "not-imported") -> None:
        self.spend()
        cause = cause.replace("././", "")  # the mark of a script's own folder
        self.notes.append(Finding(severity, shown(cause), shown(fix), code=code))

    @contextmanager
    def aside(self, notes: list[Finding]) -> Iterator[None]:
        """Collects notes elsewhere, for a launch that may not be the one imported."""
        outer, self.notes = self.notes, notes
        try:
            yield
        finally:
            self.notes = outer

    def watch(self, name: str, value: str) -> None:
        if is_secret(name) and value and not is_unknown(value):
            self.secrets.add(value)

    def note_unknown(self, what: str, value: str) -> None:
        names = ", ".join(f"${name}" for name in dict.fromkeys(unknown_names(value)))
        self.note(f"Left out {what}: the file gives {names} no value.", how_to_supply(value), code="unknown-value")

    def neighbour(self, name: str) -> str | None:
        """A file in or under the imported file's folder. A stranger's paste must not pull in any other."""
        if self.folder is None:
            return None
        try:
            path = (self.folder / name).resolve()
            if not path.is_relative_to(self.folder.resolve()) or not path.is_file():
                return None
        except (OSError, ValueError, RuntimeError):
            return None
        return self.counted(read_text(path))

    def note_unread(self, name: str) -> None:
        self.note(
            f"The variables in {name} were left out: it is not in the imported file's folder.",
            "Put it there and import again, or add its variables under `env`.",
            code="file-unread",
        )
