"""Follows a Windows batch file on paper, and lists the commands that it would run."""

import re
from collections.abc import Iterator

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.arithmetic import calculate
from qwenstack.importing.shells.script import OWN_FOLDER, Command, Script, compare
from qwenstack.importing.shells.windows import split_command_line

_VARIABLE = re.compile(r"%%|%~dp0|%\*|%~?(\d)|%([A-Za-z_]\w*+)%|!([A-Za-z_]\w*+)!")
_PIECE = re.compile(r'"[^"]*+"?|\^.|(?P<separator>&&?|\|\|?)|(?P<redirection>(?:\b\d)?>>?\s*+(?:"[^"]*+"|\S++))|\w++|.')
_OPERAND = r'("[^"]*+"|[^\s=]++)'
_IF = re.compile(
    rf"if\s+(?:/i\s+)?(not\s+)?(?:(defined|exist|errorlevel)\s+{_OPERAND}"
    rf"|{_OPERAND}\s*+(==|equ|neq|gtr|geq|lss|leq)\s*+{_OPERAND})\s*+",
    re.IGNORECASE,
)
# Quotes keep `>` and `&` literal for cmd, and users write this form although cmd ignores single quotes.
_SINGLE_QUOTED_JSON = re.compile(r"'(\{[^']{0,2000}+)'")


def read_cmd(text: str, reading: Reading, folder: str = ".") -> list[Command]:
    script = Script(reading, any_case=True)
    script.folder = folder
    lines = _logical_lines(text)
    while _block(script, lines):
        pass
    return script.commands


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        parts.append(line.removesuffix("^"))
        if not line.endswith("^"):
            yield number - len(parts) + 1, "".join(parts).strip().lstrip("@")
            parts = []


def _block(script: Script, lines: Iterator[tuple[int, str]]) -> str:
    """Reads up to a closing bracket, and returns that line."""
    for number, line in lines:
        if line.startswith(")"):
            return line
        _statement(script, line, number, lines)
    return ""


def _statement(script: Script, line: str, number: int, lines: Iterator[tuple[int, str]]) -> None:
    script.reading.spend(characters=len(line))
    if re.match(r"rem\b|:", line, re.IGNORECASE):
        return
    if not (test := _IF.match(line)):
        for command in _commands(_expanded(script, line), script.reading):
            _command(script, command, number)
        return
    with script.condition(number):
        taken, body = _passes(script, test), line[test.end() :]
        with script.branch(taken):
            if body == "(":
                closing = _block(script, lines)
            else:
                body, bracket, closing = body[1:].partition(")") if body.startswith("(") else (body, "", "")
                closing = bracket + closing
                _statement(script, body.strip(), number, lines)
        if otherwise := re.match(r"\)\s*else\s*(.*)", closing, re.IGNORECASE):
            with script.branch(not taken):
                if otherwise[1] == "(":
                    _block(script, lines)
                else:
                    _statement(script, otherwise[1].removeprefix("(").removesuffix(")").strip(), number, lines)


def _passes(script: Script, test: re.Match[str]) -> bool:
    match (test[2] or "").lower():
        case "defined":
            passed = any(script.values(test[3]) or [])
        case "exist":
            passed = script.guess()
        case "errorlevel":
            passed = not script.guess()
        case _:
            left, right = (_expanded(script, test[side]).strip('"').lower() for side in (4, 6))
            passed = bool(compare(left, test[5], right))
    return passed != bool(test[1])


def _expanded(script: Script, line: str) -> str:
    def value(match: re.Match[str]) -> str:
        script.reading.spend()
        name = match[1] or match[2] or match[3]
        return script.text(name) if name else {"%%": "%", "%~dp0": f"{OWN_FOLDER}\\", "%*": ""}[match[0]]

    return _VARIABLE.sub(value, line)


def _commands(line: str, reading: Reading) -> list[str]:
    commands: list[list[str]] = [[]]
    line = re.sub(r"<([A-Za-z][\w./-]{0,60})>", "\0\\1\0", line)
    for piece in _PIECE.finditer(line):
        reading.spend()
        if piece["separator"]:
            commands.append([])
        elif not piece["redirection"]:
            commands[-1].append(piece[0].removeprefix("^"))
    return ["".join(parts).strip() for parts in commands]


def _command(script: Script, command: str, number: int) -> None:
    if setting := re.match(r'set\s+(/[ap]\s+)?("?)(\w+)\s*+=(.*)', command, re.IGNORECASE):
        switch, quote, name, value = setting.groups()
        value = value.rpartition('"')[0] if quote else value
        if not switch or "a" in switch.lower():
            script.assign(name, [calculate(value, script) if switch else value])
            script.export(name)
        return
    command = _SINGLE_QUOTED_JSON.sub(lambda match: '"' + re.sub(r'\\?"', r'\\"', match[1]) + '"', command)
    command = re.sub(r'(?i)^start\s+"[^"]*+"', "start", command)  # the window's title
    argv = split_command_line(command, script.reading)
    if len(argv) > 1 and argv[0].lower() in {"cd", "pushd"}:
        script.change_folder(argv[-1])
    else:
        script.record(argv, number)
