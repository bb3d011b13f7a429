"""A script's state while it is read: its variables, its folder, and the commands that it would have run."""

import operator
import posixpath
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from qwenstack.importing.reading import Reading
from qwenstack.importing.unknown import unknown, without_unknowns

OWN_FOLDER = "./."
"""The script's folder. A path that starts so stands for an absolute one, which no later `cd` moves."""
_PLACES = {
    "HOME": "~",
    "USERPROFILE": "~",
    "PSSCRIPTROOT": OWN_FOLDER,
    "PSCOMMANDPATH": f"{OWN_FOLDER}/script",
    "0": f"{OWN_FOLDER}/script",
}
_COMPARISONS = {
    spelling: compare
    for compare, spellings in {
        operator.eq: "= == -eq equ",
        operator.ne: "!= -ne neq",
        operator.gt: "> -gt gtr",
        operator.ge: ">= -ge geq",
        operator.lt: "< -lt lss",
        operator.le: "<= -le leq",
    }.items()
    for spelling in spellings.split()
}


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str]
    line: int
    folder: str
    reached: bool
    """False in a branch that a plain run of the script would skip."""


def is_absolute(path: str) -> bool:
    return re.match(r"[/~\\\0]|[A-Za-z]:[\\/]", path) is not None


def seen_from(folder: str, path: str) -> str:
    """Where the path leads when `folder` is the current one. Both start from the script's own."""
    is_fixed = is_absolute(path) or f"{path}/".replace("\\", "/").startswith(f"{OWN_FOLDER}/")
    return path if is_fixed else posixpath.join(folder, path)


def parent_of(path: str) -> str:
    path = path.replace("\\", "/").rstrip("/") or "/"
    return f"{path}/.." if path != "." and path.endswith((".", "/..")) else posixpath.dirname(path) or "."


def compare(left: str, spelling: str, right: str) -> bool | None:
    """None for an operator that is no comparison. A variable without a value counts as empty."""
    if (operation := _COMPARISONS.get(spelling.lower())) is None:
        return None
    left, right = without_unknowns(left), without_unknowns(right)
    try:
        return bool(operation(float(left or 0), float(right or 0)) if left and right else operation(left, right))
    except ValueError:
        return bool(operation(left, right))


class Script:
    def __init__(self, reading: Reading, env: Mapping[str, str] | None = None, *, any_case: bool = False) -> None:
        self.reading = reading
        self.commands: list[Command] = []
        self.folder = "."
        self.reached = True
        self.skipped: set[str] = set()
        """The variables that a skipped branch sets."""
        self._key = str.upper if any_case else str
        self._given = {self._key(name): value for name, value in reading.given.items()}
        self._variables = ChainMap({name: [value] for name, value in (env or {}).items()})
        self._exported = dict.fromkeys(env or {})
        self._assignments = 0
        self._guesses = 0

    def values(self, name: str) -> list[str] | None:
        key = self._key(name)
        if key in self._given:
            return [self._given[key]]
        if key in self._variables:
            self.reading.spend(len(self._variables[key]), sum(map(len, self._variables[key])))
            return self._variables[key]
        if key in {"PWD", "CD"}:
            return [self.full_path(".")]
        return [_PLACES[key]] if key in _PLACES else None

    def full_path(self, path: str) -> str:
        path = seen_from(self.folder, path)
        if is_absolute(path):
            return path.removesuffix("/.") or "/"
        return f"{OWN_FOLDER}/{posixpath.normpath(path)}".removesuffix("/.")

    def text(self, name: str) -> str:
        values = self.values(name)
        return unknown(name) if values is None else " ".join(values)

    def assign(self, name: str, values: list[str]) -> None:
        if name != "@":
            self.count_assignment()
        self.reading.watch(name, "".join(values[:1]))
        self._variables[self._key(name)] = values

    def count_assignment(self) -> None:
        self._assignments += 1

    def export(self, name: str) -> None:
        self._exported[name] = None

    def change_folder(self, path: str) -> None:
        path = self.reading.counted(seen_from(self.folder, path))
        self.folder = posixpath.normpath(path.replace("\\", "/"))

    def record(self, argv: list[str], line: int, env: Mapping[str, str] | None = None) -> None:
        if not argv:
            return
        if re.match(r"--?[A-Za-z]", argv[0]) and self.commands:
            self.commands[-1].argv.extend(argv)
            self.reading.note(
                f"{self.reading.source}:{line} starts with a flag, so it was joined to the command above it.",
                "A shell would have ended that command early. Remove the flag from the recipe if it was unused.",
                severity="info",
                code="joined-line",
            )
            return
        self.reading.spend(1 + len(self._exported) // 50)
        known = {name: self._variables.get(self._key(name)) for name in self._exported}
        exported = {name: self._given.get(name, values[0]) for name, values in known.items() if values}
        self.commands.append(Command(argv, exported | dict(env or {}), line, self.folder, self.reached))

    def guess(self) -> bool:
        """The outcome of a program or a look at the disk: files exist and commands succeed."""
        self._guesses += 1
        return True

    @contextmanager
    def condition(self, line: int) -> Iterator[None]:
        """Spans a test and its branches, and owns up when a guess decided a variable."""
        guesses, assignments = self._guesses, self._assignments
        yield
        if self.reached and self._guesses > guesses and self._assignments > assignments:
            self.reading.note(
                f"{self.reading.source}:{line} sets a variable by a test that only running it could decide.",
                "Files were taken to exist and commands to succeed. `--var NAME=VALUE` sets a variable outright.",
                severity="info",
                code="guessed-branch",
            )

    @contextmanager
    def branch(self, taken: bool) -> Iterator[None]:
        """A skipped branch is still read, since it may hold the only launch; what it sets ends with it."""
        before = self._variables, self.folder, self.reached, self._guesses
        if not taken:
            self._variables, self.reached = self._variables.new_child(), False
        with self.reading.nested():
            yield
        self._guesses = before[3]
        if not taken:
            self.skipped.update(self._variables.maps[0])
            self._variables, self.folder, self.reached = before[:3]
