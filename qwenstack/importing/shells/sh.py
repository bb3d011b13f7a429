"""Follows a sh or bash script on paper, and lists the commands that it would run."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.script import Command, Script, compare, parent_of, seen_from
from qwenstack.importing.shells.sh_expand import Expander, matches
from qwenstack.importing.shells.sh_tree import Block, Branches, Function, Negation, Parser, Simple
from qwenstack.importing.shells.sh_words import Arithmetic, Array, Scanner, ShText, ShToken, ShWord
from qwenstack.importing.unknown import unknown, without_unknowns

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_SETS_UP_TOOLS = re.compile(r"(?:activate|conda\.sh|rc|profile)$")
_DECLARATIONS = {"export", "local", "readonly", "declare", "typeset"}


def read_sh(
    text: str,
    reading: Reading,
    env: Mapping[str, str] | None = None,
    line: int = 1,
    arguments: Sequence[str] = (),
    folder: str = ".",
) -> list[Command]:
    script = Script(reading, env)
    script.folder = folder
    script.assign("@", list(arguments))
    _Walker(script).read(text, line)
    return script.commands


class _Walker:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._expand = Expander(script, self._output_of)
        self._functions: dict[str, Block] = {}
        self._called: set[str] = set()
        self._running: set[str] = set()
        self._output = ""
        self._exports_all = False
        self._captures = 0
        self._has_returned = False
        """Heeded only inside `$( )`. Elsewhere a guessed early return would hide the launch."""

    def read(self, text: str, line: int) -> None:
        self._run_text(text, line)
        for name in list(self._functions):
            if name not in self._called:
                with self._script.branch(taken=False):
                    self._call(name, [])

    def _run_text(self, text: str, line: int) -> None:
        self._run_tokens(Scanner(text, self._script.reading, line).tokens())

    def _run_tokens(self, tokens: list[ShToken]) -> None:
        with self._script.reading.nested():
            self._run(Parser(tokens, self._script.reading).block())

    def _output_of(self, tokens: list[ShToken]) -> str:
        folder, self._output = self._script.folder, ""
        self._script.reading.spend(len(tokens))
        self._captures += 1
        self._run_tokens(tokens)
        self._captures -= 1
        self._script.folder, self._has_returned = folder, False
        return self._output.rstrip("\n")

    def _run(self, block: Block) -> bool:
        succeeded = True
        for node in block:
            self._script.reading.spend()
            if self._has_returned:
                break
            if isinstance(node, Function):
                self._functions[node.name] = node.body
            elif isinstance(node, Negation):
                succeeded = not self._run(node.block)
            elif isinstance(node, Branches):
                succeeded = self._choose(node)
            else:
                succeeded = self._simple(node)
        return succeeded

    def _choose(self, branches: Branches) -> bool:
        outcome = None
        with self._script.condition(branches.line):
            for test, body in branches.arms:
                with self._script.reading.nested():
                    taken = outcome is None and self._run(test)
                output = self._output
                with self._script.branch(taken):
                    succeeded = self._run(body)
                outcome, self._output = (succeeded, self._output) if taken else (outcome, output)
        return outcome is not False

    def _assignment(self, word: ShWord) -> tuple[str, list[str]] | None:
        head = word[0] if word else None
        if not isinstance(head, ShText) or head.quoted:
            return None
        if word[1:2] == [ShText("=")]:
            head, word = ShText(head.text + "="), word[1:]
        if not (match := _ASSIGNMENT.fullmatch(head.text)):
            return None
        earlier = (self._script.values(match[1]) or []) if match[2] else []
        if isinstance(word[-1], Array):
            return match[1], earlier + [field for item in word[-1].words for field in self._expand.fields(item)]
        return match[1], ["".join(earlier) + self._expand.text(word[1:])]

    def _simple(self, simple: Simple) -> bool:
        script, words = self._script, simple.words
        if words and ShToken(0, word=words[0]).bare in _DECLARATIONS:
            self._declare(words)
            return True
        if len(words) == 1 and [type(piece) for piece in words[0]] == [Arithmetic]:
            return self._expand.text(words[0]) != "0"
        env: dict[str, str] = {}
        for position, word in enumerate(words):
            if (assignment := self._assignment(word)) is None:
                return self._command(simple, words[position:], env)
            name, values = assignment
            script.assign(name, values)
            env[name] = " ".join(values)
            if self._exports_all:
                script.export(name)
        return True

    def _declare(self, words: list[ShWord]) -> None:
        exports = words[0] == [ShText("export")] or [ShText("-x")] in words
        for word in words[1:]:
            if assignment := self._assignment(word):
                self._script.assign(*assignment)
                name = assignment[0]
            else:
                name, equals, value = self._expand.text(word).partition("=")
                if equals:
                    self._script.assign(name, [value])
            if exports:
                self._script.export(name)

    def _command(self, simple: Simple, words: list[ShWord], env: dict[str, str]) -> bool:
        script = self._script
        if words[0] == [ShText("[[")] or words[-1] == [ShText("]]")]:
            return self._test([self._expand.text(word) for word in words])
        argv = [field for word in words for field in self._expand.fields(word)]
        if argv[:1] == ["return"]:
            self._has_returned = self._captures > 0 and script.reached
            return argv[1:] in ([], ["0"])
        self._output = self._printed(argv, simple.document)
        if self._captures and argv[:1] in (["echo"], ["printf"]):
            script.count_assignment()  # what `$( )` prints becomes a value
        match argv:
            case [] | [":" | "true" | "echo" | "printf", *_]:
                pass
            case ["false" | "getopts", *_]:
                return False
            case ["[" | "test", *_]:
                return self._test(argv[1:])
            case [name, *arguments] if name in self._functions:
                return self._call(name, arguments)
            case ["cd" | "pushd", *_, folder]:
                script.change_folder(folder)
            case ["mapfile" | "readarray", *_, name] | ["read", *_, "-a" | "-ra", name]:
                script.assign(name, [unknown(name)])
            case ["set", "--", *arguments]:
                script.assign("@", arguments)
            case ["set", "-a" | "+a" as switch]:
                self._exports_all = switch == "-a"
            case ["eval", *parts]:
                self._run_text(" ".join(without_unknowns(part) for part in parts), simple.line)
            case ["source" | ".", name, *_] if not _SETS_UP_TOOLS.search(name):
                if (text := script.reading.neighbour(seen_from(script.folder, name))) is None:
                    script.reading.note_unread(name)
                else:
                    self._run_text(text, simple.line)
            case _:
                script.record(argv, simple.line, env)
                return script.guess()
        return True

    def _printed(self, argv: list[str], document: ShWord) -> str:
        """What the few programs that scripts use to build paths and text would print."""
        match [argv[0], *(word for word in argv[1:] if word not in {"--", "-P", "-f", "-e", "-m"})] if argv else []:
            case []:
                return ""
            case ["pwd"]:
                return self._script.full_path(".")
            case ["dirname", path]:
                return parent_of(path)
            case ["basename", path, *suffix]:
                return posixpath.basename(path).removesuffix("".join(suffix))
            case ["realpath" | "readlink", path]:
                return self._script.full_path(path)
            case ["which", path] | ["command", "-v", path]:
                return path
            case ["echo", "-n", *parts] | ["echo", *parts]:
                return " ".join(parts)
            case ["printf", form, *parts] if form.count("%") == len(re.findall("%[sd]", form)) == len(parts):
                return re.sub("%[sd]", lambda _: parts.pop(0), form.replace("\\n", "\n"))
            case ["cat"] if document:
                return self._expand.text(document)
        return unknown(f"({argv[0]})")

    def _call(self, name: str, arguments: list[str]) -> bool:
        if name in self._running:
            return True
        if self._script.reached:
            self._called.add(name)
        outer = self._script.values("@") or []
        self._running.add(name)
        self._script.assign("@", arguments)
        with self._script.reading.nested():
            succeeded = self._run(self._functions[name])
        self._script.assign("@", outer)
        self._running.remove(name)
        self._has_returned = False
        return succeeded

    def _test(self, words: list[str]) -> bool:
        words = [word for word in words if word not in {"[[", "]]", "]"}]
        negated = words[:1] == ["!"]
        match words[1:] if negated else words:
            case ["-n", value] | [value]:
                passed = bool(without_unknowns(value))
            case ["-z", value]:
                passed = not without_unknowns(value)
            case [left, "=" | "==" | "!=" as sign, *patterns] if not {"-a", "-o"} & set(patterns):
                found = (matches(without_unknowns(left), without_unknowns(each), self._script) for each in patterns)
                passed = any(found) != (sign == "!=")
            case [left, "=~", pattern] if choices := re.fullmatch(r"\^\(?([\w|]+)\)?\$", pattern):
                passed = left in choices[1].split("|")
            case [left, sign, right] if (outcome := compare(left, sign, right)) is not None:
                passed = outcome
            case _:
                passed = self._script.guess()
        return passed != negated
