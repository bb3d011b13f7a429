"""Follows a PowerShell script on paper, and lists the commands that it would run."""

import re

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.arithmetic import calculate
from qwenstack.importing.shells.powershell_words import QUOTED, PowerShellToken, Statement, read_statements
from qwenstack.importing.shells.script import Command, Script, compare, parent_of
from qwenstack.importing.shells.windows import split_command_line
from qwenstack.importing.unknown import unknown, without_unknowns

_VARIABLE = r"\$(?:\(\$|\{)(?:\w+:)?(\w++)[)}]|\$(?:(?i:env|script|global):)?(\w++)"
_SPECIAL = re.compile(rf'`(.)|""|{_VARIABLE}|\$\((?:[^()]|\([^()]*+\))*+\)', re.DOTALL)
_SEGMENT = re.compile(rf"""{QUOTED}|(?:`.|[^'"`])++""", re.DOTALL)
_CONSTANTS = {"$true": ["True"], "$false": ["False"], "$null": []}
_PATH_PROPERTIES = {".path", ".fullname", ".providerpath"}
_START_SWITCHES = {"-nonewwindow", "-wait", "-passthru"}


def read_powershell(text: str, reading: Reading) -> list[Command]:
    script = Script(reading, any_case=True)
    _Walker(script).run(read_statements(text, reading))
    return script.commands


def _split(statement: Statement, separator: str) -> list[Statement]:
    parts: list[Statement] = [[]]
    for token in statement:
        if token.text.lower() == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


class _Walker:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._tables: dict[str, Statement] = {}

    def run(self, statements: list[Statement]) -> list[str]:
        with self._script.reading.nested():
            return [value for statement in statements for value in self._statement(statement)]

    def _statement(self, statement: Statement) -> list[str]:
        self._script.reading.spend(len(statement))
        if not statement:
            return []
        first, keyword = statement[0], statement[0].text.lower()
        if first.kind == "assign":
            self._assign(first.text, statement[1:])
        elif keyword == "if":
            return self._choose(statement)
        elif keyword == "param":
            self._parameters([token for group in statement[1:2] for line in group.inside for token in line])
        elif first.kind != "word" or (re.match(r"""['"$\d]|-""", keyword) and not self._is_call(statement)):
            return self._expression(statement)
        elif statement[-1].text == "{":
            for group in (token for token in statement if token.kind == "open"):
                self.run(group.inside)
        else:
            return self._command(statement)
        return []

    @staticmethod
    def _is_call(statement: Statement) -> bool:
        """A line of flags, or a quoted program that lacks its `&`."""
        flags = (token.text for token in statement[:2] if token.text.lower() not in {"-join", "-f", "-eq", "-ne"})
        return any(re.match(r"--?[A-Za-z]", text) for text in flags)

    def _assign(self, target: str, value: Statement) -> None:
        scope, _, name = target.partition("$")[2].rstrip("+= \t").rpartition(":")
        if value and value[0].text == "@{":
            self._tables[f"@{name.lower()}"] = [token for line in value[0].inside for token in self._table_row(line)]
            return
        earlier = (self._script.values(name) or []) if target.endswith("+=") else []
        values = self.run([value])
        is_text = len(earlier) == len(values) == 1 and values[0].startswith(" ")
        self._script.assign(name, [earlier[0] + values[0]] if is_text else earlier + values)
        if scope.lower() == "env":
            self._script.export(name)

    @staticmethod
    def _table_row(row: Statement) -> Statement:
        """`Name = value` as the `-Name value` that splatting makes of it."""
        line = row[0].line
        return [
            PowerShellToken("word", f"-{row[0].text}", line, False),
            PowerShellToken("open", "(", line, False, [row[2:]]),
        ]

    def _parameters(self, tokens: Statement) -> None:
        for declaration in _split(tokens, ","):
            for position, token in enumerate(declaration):
                if token.kind == "assign":
                    self._assign(token.text, declaration[position + 1 :])
                    break

    def _choose(self, statement: Statement) -> list[str]:
        values, decided, passed = [], False, True
        with self._script.condition(statement[0].line):
            for token in statement:
                if token.text == "(":
                    passed = self._test(token.inside[0] if token.inside else [])
                elif token.text == "{":
                    with self._script.branch(taken := passed and not decided):
                        produced = self.run(token.inside)
                    values += produced if taken else []
                    decided, passed = decided or taken, True
        return values

    def _test(self, tokens: Statement) -> bool:
        with self._script.reading.nested():
            for word, combine in (("-or", any), ("-and", all)):
                if len(parts := _split(tokens, word)) > 1:
                    return combine(self._test(part) for part in parts)
            match tokens:
                case [negation, *rest] if negation.text.lower() in {"-not", "!"}:
                    return not self._test(rest)
                case [PowerShellToken("open", "(", inside=[inner])]:
                    return self._test(inner)
                case [PowerShellToken("word", text)] if text.startswith(("$", "!$")):
                    value = without_unknowns(self._script.text(text.lstrip("!$").rpartition(":")[2]))
                    return (value not in {"", "0", "False"}) != text.startswith("!")
                case [left, sign, right]:
                    outcome = compare(" ".join(self._value(left)), sign.text, " ".join(self._value(right)))
                    return self._script.guess() if outcome is None else outcome
        return self._script.guess()

    def _expression(self, statement: Statement) -> list[str]:
        if len(joined := _split(statement, "-join")) == 2:
            separator, parts = "".join(self._expression(joined[1])), self._expression(joined[0])
            self._script.reading.spend(characters=len(separator) * len(parts))
            return [separator.join(parts)]
        return [value for item in _split(statement, ",") for value in self._item(item)]

    def _item(self, tokens: Statement) -> list[str]:
        if len(tokens) == 2 and tokens[0].kind == "open" and tokens[1].text.lower() in _PATH_PROPERTIES:
            return self._value(tokens[0])
        operands = [self._value(token) for token in tokens if token.text != "+"]
        flat = [value for operand in operands for value in operand]
        if len(tokens) < 2 or tokens[0].text == "@(" or len(operands[:1] and operands[0]) > 1:
            return flat
        if tokens[1].text in {"*", "/", "-"} or all(value.isdecimal() for value in flat):
            sum_text = " ".join(token.text for token in tokens).replace("$", "")
            return [calculate(sum_text, self._script)]
        return ["".join(flat)] if tokens[1].text == "+" else [unknown("(expression)")]

    def _value(self, token: PowerShellToken) -> list[str]:
        self._script.reading.spend(characters=len(token.text))
        if token.kind == "open":
            return self.run(token.inside)
        if token.kind == "verbatim":
            return split_command_line(token.text[3:], self._script.reading)
        if token.kind == "here":
            body = token.text.partition("\n")[2][:-3]
            return [body if token.text[1] == "'" else self._interpolated(body)]
        if token.text.lower() in _CONSTANTS:
            return _CONSTANTS[token.text.lower()]
        if re.fullmatch(r"(?i)\$MyInvocation\.MyCommand\.(?:Path|Definition)", token.text):
            return [self._script.text("0")]
        if whole := re.fullmatch(r"[$@](?:\w+:)?(\w+)", token.text):
            values = self._script.values(whole[1])
            return values if values is not None else [] if whole[1].lower() == "args" else [unknown(whole[1])]
        return ["".join(self._segment(segment) for segment in _SEGMENT.findall(token.text))]

    def _segment(self, text: str) -> str:
        if text.startswith("'"):
            return text[1:-1].replace("''", "'")
        return self._interpolated(text[1:-1] if text.startswith('"') else text)

    def _interpolated(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            self._script.reading.spend(characters=len(text) if match[0].startswith("$(") else 0)
            if name := match[2] or match[3]:
                return self._script.text(name)
            if match[1]:
                return {"n": "\n", "t": "\t"}.get(match[1], match[1])
            return '"' if match[0] == '""' else unknown("(expression)")

        return _SPECIAL.sub(value, text)

    def _arguments(self, statement: Statement) -> list[list[str]]:
        """One list of values for each argument; commas make several tokens one argument."""
        arguments: list[list[str]] = []
        before = ""
        for token in (part for whole in statement for part in self._tables.get(whole.text.lower(), [whole])):
            values = [] if token.kind == "comma" else self._value(token)
            if not arguments or not (token.glued or "comma" in {token.kind, before}):
                arguments.append(list(values))
            elif token.glued and values and arguments[-1] and (before != "comma" or token.text[0] not in "'\"$"):
                arguments[-1][-1] += ("," if before == "comma" else "") + " ".join(values)
            else:
                arguments[-1] += values
            before = token.kind
        return arguments

    def _command(self, statement: Statement) -> list[str]:
        name, line = statement[0].text.lower(), statement[0].line
        arguments = self._arguments(statement[1:] if name in {"&", "."} else statement)
        argv = [value for values in arguments for value in values]
        operands = [value for value in argv[1:] if not value.startswith("-")]
        if name == "join-path":
            return ["\\".join(operands)]
        if name in {"resolve-path", "get-location", "pwd"}:
            return [self._script.full_path(operands[0] if operands else ".")]
        if name == "split-path" and operands and "-leaf" not in map(str.lower, argv):
            return [parent_of(operands[0])]
        if name in {"cd", "set-location", "push-location"} and operands:
            self._script.change_folder(operands[0])
        elif name in {"start-process", "start"}:
            self._script.record(self._started(arguments[1:]), line)
        else:
            # Windows PowerShell hands quotes on unescaped, so scripts write \" to get one through.
            self._script.record([value.replace('\\"', '"') for value in argv], line)
        return [unknown(f"({name})")]

    def _started(self, arguments: list[list[str]]) -> list[str]:
        """Start-Process joins its list with spaces, and the program splits that again."""
        named: dict[str, list[str]] = {}
        unnamed = ["-filepath", "-argumentlist"]
        remaining = iter(arguments)
        for values in remaining:
            option = values[0].lower() if len(values) == 1 and re.fullmatch(r"-[A-Za-z]+", values[0]) else ""
            if not option:
                named.setdefault(next((name for name in unnamed if name not in named), ""), values)
            elif option not in _START_SWITCHES:
                named["-argumentlist" if option == "-args" else option] = next(remaining, [])
        command_line = " ".join(named.get("-argumentlist", []))
        return named.get("-filepath", []) + split_command_line(command_line, self._script.reading)
