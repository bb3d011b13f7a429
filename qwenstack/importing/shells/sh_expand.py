"""Gives sh words their values, from the script's own variables alone."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from qwenstack.importing.shells.arithmetic import calculate
from qwenstack.importing.shells.script import Script
from qwenstack.importing.shells.sh_words import Arithmetic, Parameter, ShText, ShToken, ShWord, Substitution
from qwenstack.importing.unknown import is_unknown, unknown

_LONGEST_PATTERN = 200


def matches(text: str, pattern: str, script: Script) -> bool:
    script.reading.spend(1 + len(pattern) // 4, len(text))
    return len(pattern) <= _LONGEST_PATTERN and fnmatchcase(text, pattern)


class Expander:
    def __init__(self, script: Script, output_of: Callable[[list[ShToken]], str] = lambda _: "") -> None:
        self._script = script
        self._output_of = output_of

    def text(self, word: ShWord) -> str:
        """As on the right of an assignment: one value, whatever spaces it holds."""
        return "".join(" " if piece is None else piece.text for piece in self._pieces(word))

    def fields(self, word: ShWord) -> list[str]:
        """As in a command: arrays and unquoted variables give any number of arguments."""
        fields: list[list[str]] = [[]]
        for piece in self._pieces(word):
            if piece is None:
                fields.append([])
            elif piece.quoted:
                fields[-1].append(piece.text)
            else:
                first, *others = re.split(r"[ \t\n]+", piece.text)
                self._script.reading.spend(len(others))
                fields[-1] += [first] if first else []
                fields += [[other] if other else [] for other in others]
        values = ["".join(parts) for parts in fields if parts]
        is_list = any(isinstance(piece, Parameter) and "@" in {piece.name, piece.index} for piece in word)
        return [] if is_list and values == [""] else values

    def _pieces(self, word: ShWord) -> list[ShText | None]:
        """None stands between the items of an array."""
        pieces: list[ShText | None] = []
        for piece in word:
            self._script.reading.spend(characters=len(piece.text) if isinstance(piece, ShText) else 0)
            if isinstance(piece, ShText):
                pieces.append(piece)
            elif isinstance(piece, Parameter) and self._is_absent_suffix(piece, pieces):
                cause = f"${piece.name} is set only in a branch that a plain run skips, so it was taken as empty."
                self._script.reading.note(cause, f"`--var {piece.name}=VALUE` sets it.", severity="info")
            elif isinstance(piece, Parameter):
                with self._script.reading.nested():
                    pieces += self._parameter(piece)
            elif isinstance(piece, Substitution):
                pieces.append(ShText(self._output_of(piece.tokens), piece.quoted))
            elif isinstance(piece, Arithmetic):
                pieces.append(ShText(calculate(self.text(piece.expression), self._script)))
        return pieces

    def _is_absent_suffix(self, parameter: Parameter, before: list[ShText | None]) -> bool:
        """An optional addition to a value. A whole value that is missing stays unknown, to be asked for."""
        last = next((piece.text for piece in reversed(before) if piece and piece.text), "=")
        is_unset = parameter.name in self._script.skipped and self._script.values(parameter.name) is None
        return (
            is_unset and not parameter.operator and not parameter.index and not last.rstrip().endswith(("=", ":", "/"))
        )

    def _values(self, parameter: Parameter) -> list[str] | None:
        name, script = parameter.name, self._script
        if name in {"@", "*", "#"} or (name.isdecimal() and name != "0" and script.values(name) is None):
            arguments = script.values("@") or []
            if name.isdecimal():
                return arguments[int(name[:4]) - 1 :][:1] or None
            return [str(len(arguments))] if name == "#" else arguments
        values = script.values("0" if name == "BASH_SOURCE" else name)
        if parameter.index in {"@", "*"}:
            return values or []
        if values is None or not re.fullmatch(r"\d{0,4}", parameter.index):
            return None
        return values[int(parameter.index or 0) :][:1] or None

    def _parameter(self, parameter: Parameter) -> list[ShText | None]:
        values = self._values(parameter)
        is_set = bool(values and (not parameter.operator.startswith(":") or any(values)))
        match parameter.operator.removeprefix(":") or parameter.operator:
            case "-" if not is_set:
                return self._pieces(parameter.argument)
            case "=" if not is_set:
                values = [self.text(parameter.argument)]
                self._script.assign(parameter.name, values)
            case "+":
                return self._pieces(parameter.argument) if is_set else []
            case "length":
                values = [str(len(values or []) if parameter.index else len("".join(values or [])))]
            case "" | "-" | "=" | "?":
                pass
            case _:
                values = values and [self._edited(value, parameter) for value in values]
        if values is None:
            values = [unknown(parameter.name)]
        if "*" in {parameter.name, parameter.index}:
            values = [" ".join(values)]
        return [piece for value in values for piece in (None, ShText(value, parameter.quoted))][1:]

    def _edited(self, value: str, parameter: Parameter) -> str:
        operator, argument = parameter.operator, self.text(parameter.argument)
        if is_unknown(value):
            return value
        if operator in {",,", "^^"}:
            return value.lower() if operator == ",," else value.upper()
        if operator in {"/", "//"} and re.match(r"[^*?\[#%/]+(/|$)", argument):
            old, _, new = argument.partition("/")
            self._script.reading.spend(characters=value.count(old) * len(new))
            return value.replace(old, new, 1 if operator == "/" else -1)
        if operator in {"#", "##", "%", "%%"} and len(value) <= _LONGEST_PATTERN:
            cuts = range(len(value) + 1)
            for cut in reversed(cuts) if operator in {"##", "%"} else cuts:
                removed, kept = (value[:cut], value[cut:]) if "#" in operator else (value[cut:], value[:cut])
                if matches(removed, argument, self._script):
                    return kept
            return value
        return unknown(f"({parameter.name})")
