"""Arranges sh tokens into commands, branches and functions. A paste may be cut anywhere, so nothing is refused."""

from dataclasses import dataclass, field

from qwenstack.importing.reading import Reading
from qwenstack.importing.shells.sh_words import ShText, ShToken, ShWord


@dataclass
class Simple:
    words: list[ShWord]
    line: int
    document: ShWord = field(default_factory=list)


@dataclass
class Branches:
    """The first body whose test passes is run. A group, a loop and `a && b` are all read as this."""

    arms: "list[tuple[Block, Block]]"
    line: int


@dataclass
class Negation:
    block: "Block"


@dataclass
class Function:
    name: str
    body: "Block"


Block = list[Simple | Branches | Negation | Function]

_CLOSERS = {"then", "elif", "else", "fi", "do", "done", "esac", "}", ")"}


class Parser:
    def __init__(self, tokens: list[ShToken], reading: Reading) -> None:
        self._tokens = tokens[::-1]
        self._reading = reading

    def block(self, *closers: str) -> Block:
        block: Block = []
        with self._reading.nested():
            while self._tokens and self._next() not in closers:
                if self._next() in _CLOSERS or self._tokens[-1].operator not in {"", "("}:
                    self._tokens.pop()
                else:
                    block += self._chain()
        return block

    def _next(self) -> str:
        return self._tokens[-1].bare if self._tokens else ""

    def _accept(self, *spellings: str) -> str:
        return self._tokens.pop().bare if self._next() in spellings else ""

    def _skip_breaks(self) -> None:
        while self._accept("\n", ";", ";;", ";;&"):
            pass

    def _chain(self) -> Block:
        line = self._tokens[-1].line
        block = self._command()
        if joiner := self._accept("&&", "||"):
            self._skip_breaks()
        while joiner and self._tokens:
            right = self._command()
            if joiner == "&&":
                block = [Branches([(block, right), ([], [Negation([])])], line)]
            else:
                block = [Branches([(block, []), ([], right)], line)]
            if joiner := self._accept("&&", "||"):
                self._skip_breaks()
        return block

    def _closed_by(self, closer: str) -> Block:
        block = self.block(closer)
        self._accept(closer)
        return block

    def _command(self) -> Block:
        if not self._tokens:
            return []
        line = self._tokens[-1].line
        match self._accept("if", "while", "until", "for", "case", "function", "!", "{", "("):
            case "if":
                return [self._if(line)]
            case "while":
                return [Branches([(self._closed_by("do"), self._closed_by("done"))], line)]
            case "until":
                return [Branches([([Negation(self._closed_by("do"))], self._closed_by("done"))], line)]
            case "for":
                return self._for(line)
            case "case":
                return [self._case(line)]
            case "function":
                return self._function(self._tokens.pop().bare if self._tokens else "")
            case "!":
                with self._reading.nested():
                    return [Negation(self._command())]
            case "{":
                return self._closed_by("}")
            case "(":
                return self._closed_by(")")
        if len(self._tokens) > 1 and self._tokens[-2].operator == "()":
            return self._function(self._tokens.pop().bare)
        return [self._simple(line)]

    def _simple(self, line: int) -> Simple:
        simple = Simple([], line)
        while self._tokens and self._tokens[-1].operator in {"", "<<"}:
            token = self._tokens.pop()
            if token.operator:
                simple.document = token.word
            else:
                simple.words.append(token.word)
        return simple

    def _function(self, name: str) -> Block:
        self._accept("()")
        self._skip_breaks()
        with self._reading.nested():
            return [Function(name, self._command())]

    def _if(self, line: int) -> Branches:
        arms = [(self._closed_by("then"), self.block("elif", "else", "fi"))]
        while keyword := self._accept("elif", "else"):
            arms.append((self._closed_by("then") if keyword == "elif" else [], self.block("elif", "else", "fi")))
        self._accept("fi")
        return Branches(arms, line)

    def _for(self, line: int) -> Block:
        """The first pass only."""
        head = self._simple(line).words
        self._closed_by("do")
        first: Block = [Simple([[*head[0], ShText("="), *head[2]]], line)] if len(head) > 2 else []
        return first + self._closed_by("done")

    def _case(self, line: int) -> Branches:
        subject = self._tokens.pop().word if self._tokens else []
        self._accept("in")
        arms: list[tuple[Block, Block]] = []
        self._skip_breaks()
        while self._tokens and not self._accept("esac"):
            patterns = []
            while self._tokens and not self._accept(")"):
                patterns.append(self._tokens.pop().word)
            words: list[ShWord] = [[ShText("[[")], subject, [ShText("==")], *filter(None, patterns)]
            arms.append(([Simple(words, line)], self.block(";;", ";;&", "esac")))
            self._skip_breaks()
        return Branches(arms, line)
