"""Splits sh text into words and operators. Words keep their quoting and expansions, to be valued later."""

import json
import re
from dataclasses import dataclass, field

from qwenstack.importing.reading import Reading
from qwenstack.importing.unknown import unknown


@dataclass(frozen=True)
class ShText:
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Parameter:
    name: str
    quoted: bool
    index: str = ""
    operator: str = ""
    argument: "ShWord" = field(default_factory=list)


@dataclass(frozen=True)
class Substitution:
    tokens: "list[ShToken]"
    quoted: bool


@dataclass(frozen=True)
class Arithmetic:
    expression: "ShWord"


@dataclass(frozen=True)
class Array:
    words: "list[ShWord]"


ShWord = list[ShText | Parameter | Substitution | Arithmetic | Array]


@dataclass(frozen=True)
class ShToken:
    line: int
    operator: str = ""
    word: ShWord = field(default_factory=list)
    """For `<<`, the here-document."""

    @property
    def bare(self) -> str:
        """The operator, or the word if it is plain enough to be a keyword."""
        only = self.word[0] if len(self.word) == 1 else None
        return self.operator or (only.text if isinstance(only, ShText) and not only.quoted else "")


# A backslash before a space is a continuation whose line break was lost in the paste.
_BLANK = re.compile(r"(?:[ \t]|\\\n|\\(?=[ \t]|\Z))++|#[^\n]*")
_OPERATOR = re.compile(r"&&|\|\||;;&?|\(\s*+\)|[;&|\n()]")
_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*+(['\"\\]?)(\w+)['\"]?")
_REDIRECTION = re.compile(r"[\d&]?(?:<<<|>>|[<>][&|]?)")
_PLACEHOLDER = re.compile(r"<([A-Za-z][\w./-]{0,60}(?: [A-Za-z][\w./-]{0,30}){0,5})>")
_WINDOWS_PATH = re.compile(r"(?:(?<==)|(?<![^\s]))(?:[A-Za-z]:|\.{1,2}|~)(?:\\[\w.][^\s\\'\"$`;&|<>]*+)++")
_PLAIN = re.compile(r"[^\s\\'\"$`;&|()<>=]++=?|=|\([^\s()'\"$`]++\)|[^\S \t\n]")
_QUOTED_PLAIN = re.compile(r"[^\\$`\"'(){}]++|.", re.DOTALL)
_ANSI_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_NAME = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?!$])")
_BRACED = re.compile(r"\$\{([#!]?)(\w+|[@*#])(?:\[([^\]\n]{1,40})\])?(:?[-=+?]|##?|%%?|//?|,,|\^\^|:)?")
_ASSIGNMENT = re.compile(r"\w+\+?=")


class Scanner:
    def __init__(self, text: str, reading: Reading, line: int = 1) -> None:
        self._text = text
        self._reading = reading
        self._at = 0
        self._counted = (0, line)

    def tokens(self, inside: str = "") -> list[ShToken]:
        """To the end of the text or, `inside` something that opened with a bracket, to its closing one."""
        tokens: list[ShToken] = []
        documents: list[tuple[ShWord, re.Match[str]]] = []
        first_line, depth = self._line(), 0
        while self._at < len(self._text):
            self._reading.spend()
            line = self._line()
            if self._take(_BLANK):
                continue
            if start := self._take(_HERE_DOCUMENT):
                tokens.append(ShToken(line, "<<"))
                documents.append((tokens[-1].word, start))
            elif not _PLACEHOLDER.match(self._text, self._at) and self._take(_REDIRECTION):
                self._take(_BLANK)
                self._word()
            elif self._skip("(("):
                tokens.append(ShToken(line, word=[self._arithmetic()]))
            elif match := self._take(_OPERATOR):
                operator = match[0] if match[0] == "\n" else "".join(match[0].split())
                depth += {"(": 1, ")": -1}.get(operator, 0)
                if inside and depth < 0:
                    return tokens
                tokens.append(ShToken(line, operator))
                while operator == "\n" and documents:
                    body, start = documents.pop(0)
                    body.extend(self._here_document(start))
            else:
                tokens.append(ShToken(line, word=self._word()))
        if inside:
            raise self._reading.unclosed(inside, first_line)
        return tokens

    def template(self) -> ShWord:
        """A value of a Compose file: only variables are special, and `$$` is a dollar sign."""
        return self._until("", compose=True)

    def _line(self) -> int:
        at, line = self._counted
        self._counted = (self._at, line + self._text.count("\n", at, self._at))
        return self._counted[1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) if found else 0
        return found

    def _word(self) -> ShWord:
        word: ShWord = []
        while self._at < len(self._text):
            self._reading.spend()
            last = word[-1] if word else None
            after_equals = isinstance(last, ShText) and _ASSIGNMENT.fullmatch(last.text)
            if after_equals and len(word) == 1 and self._skip("("):
                with self._reading.nested():
                    word.append(Array([token.word for token in self.tokens("array") if not token.operator]))
            elif literal := self._literal():
                word.append(ShText(literal, quoted=True))
            elif match := self._take(_PLACEHOLDER):
                word.append(Parameter(unknown(match[1]).strip("\0"), quoted=True))
            elif self._skip("\\"):
                word.extend(self._escaped())
            elif pieces := self._quotation() or self._expansion(quoted=False):
                word.extend(pieces)
            elif match := self._take(_PLAIN):
                word.append(ShText(match[0]))
            elif self._skip("$"):
                word.append(ShText("$"))
            else:
                break
        return word

    def _literal(self) -> str:
        """A Windows path or bare JSON. A shell would mangle both, which nobody who pastes them means."""
        if path := self._take(_WINDOWS_PATH):
            return path[0]
        if self._text.startswith('{"', self._at):
            start = self._at
            try:
                self._at += json.JSONDecoder().raw_decode(self._reading.counted(self._text[start : start + 4096]))[1]
            except (ValueError, RecursionError):
                return ""
            return self._text[start : self._at]
        return ""

    def _escaped(self) -> ShWord:
        character = self._text[self._at : self._at + 1]
        self._at += len(character)
        return [] if character == "\n" else [ShText(character, quoted=True)]

    def _quotation(self) -> ShWord:
        if match := self._take(_ANSI_QUOTED):
            escapes = {"n": "\n", "t": "\t", "'": "'", '"': '"', "\\": "\\"}
            return [ShText(re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[0]), match[1]), quoted=True)]
        if self._skip('"'):
            return [ShText("", quoted=True), *self._until('"')]
        if not self._skip("'"):
            return []
        start, end = self._at, self._text.find("'", self._at)
        if end < 0:
            raise self._reading.unclosed("quote", self._line())
        self._at = end + 1
        return [ShText(self._text[start:end], quoted=True)]

    def _until(self, closer: str, *, quoted: bool = True, compose: bool = False) -> ShWord:
        """Text with expansions in it: in double quotes, in `${ }` or `$(( ))`, or all that is left."""
        word: ShWord = []
        first_line, depth = self._line(), 0
        # Compose pairs the braces in a default value. A shell stops at the first closing one.
        opener = "(" if closer == ")" else "{" if compose and closer else None
        while self._at < len(self._text):
            self._reading.spend()
            if closer and depth == 0 and self._skip(closer):
                return word
            if compose and self._skip("$$"):
                word.append(ShText("$", quoted))
            elif not compose and self._skip("\\"):
                special = not quoted or self._text[self._at : self._at + 1] in f"$`\\\n{closer}{closer and chr(34)}"
                word.extend(self._escaped() if special else [ShText("\\", quoted)])
            elif closer == "}" and not compose and self._text[self._at] in ('"' if quoted else "\"'"):
                word.extend(self._quotation())
            elif pieces := self._parameter(quoted, compose) if compose else self._expansion(quoted):
                word.extend(pieces)
            elif match := self._take(_QUOTED_PLAIN):
                depth += {opener: 1, closer: -1}.get(match[0], 0)
                word.append(ShText(match[0], quoted))
        if closer:
            raise self._reading.unclosed("quote" if closer == '"' else "bracket", first_line)
        return word

    def _expansion(self, quoted: bool) -> ShWord:
        if self._skip("$(("):
            return [self._arithmetic()]
        if self._skip("$("):
            with self._reading.nested():
                return [Substitution(self.tokens("`$(`"), quoted)]
        if self._text.startswith("`", self._at):
            line = self._line()
            if not (match := self._take(_BACKTICKS)):
                raise self._reading.unclosed("backtick", line)
            with self._reading.nested():
                return [Substitution(Scanner(match[1], self._reading, line).tokens(), quoted)]
        return self._parameter(quoted, compose=False)

    def _parameter(self, quoted: bool, compose: bool) -> ShWord:
        if compose and not re.match(r"\$\{?[A-Za-z_]", self._text[self._at : self._at + 3]):
            return []
        if match := self._take(_NAME):
            return [Parameter(match[1], quoted)]
        if not (match := self._take(_BRACED)):
            return []
        with self._reading.nested():
            argument = self._until("}", quoted=quoted, compose=compose)
        operator = {"#": "length", "!": "indirect"}.get(match[1]) or match[4] or ("other" if argument else "")
        return [Parameter(match[2], quoted, match[3] or "", operator, argument)]

    def _arithmetic(self) -> Arithmetic:
        with self._reading.nested():
            expression = self._until(")")
        self._skip(")")
        return Arithmetic(expression)

    def _here_document(self, start: re.Match[str]) -> ShWord:
        line = self._line()
        end = re.compile(rf"^[ \t]*+{start[2]}[ \t]*+$|\Z", re.MULTILINE).search(self._text, self._at)
        assert end
        self._reading.spend(20)  # each delimiter compiles a pattern
        body, self._at = self._text[self._at : end.start()], end.end()
        with self._reading.nested():
            return [ShText(body, quoted=True)] if start[1] else Scanner(body, self._reading, line)._until("")
