"""Splits PowerShell text into statements of words and bracketed groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from qwenstack.importing.reading import Reading

# Inside `$( )` a double-quoted string holds code, which has quotes of its own.
_CODE = r"""[^()'"]|'[^'\n]*+'|"[^"\n]*+\""""
_SUBEXPRESSION = rf"\$\((?:{_CODE}|\((?:{_CODE}|\((?:{_CODE})*+\))*+\))*+\)"
QUOTED = r"'(?:[^']|'')*+'" + rf'|"(?:{_SUBEXPRESSION}|[^"`]|`.|"")*+"'

_TOKEN = re.compile(
    rf"""
      (?P<blank>[^\S\n]++|`\n|<\#.*?(?:\#>|\Z)|\#[^\n]*+|[\d*]?>>?[ ]*+(?:&\d|(?:{QUOTED}|[^\s'"(){{}};|])*+))
    | (?P<open>[@$]?\(|@?\{{)
    | (?P<close>[)}}])
    | (?P<end>[\n;]|&&|\|\|?)
    | (?P<assign>\]?(?:\[[\w.]{{1,40}}(?:\[\])?\][ ]?)?\$[\w:]++[ \t]*+\+?=)
    | (?P<verbatim>--%[^\n]*+)
    | (?P<here>@(?P<quote>['"])[ \t]*+\n.*?(?:\n(?P=quote)@|\Z))
    | (?P<comma>,)
    | (?P<word>(?:{QUOTED}|`[^\n]|\$\{{[^}}\n]*+\}}|[^\s'"`(){{}};|,])++)
    | (?P<stray>.)
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class PowerShellToken:
    kind: str
    text: str
    line: int
    glued: bool
    """Nothing stands between this token and the one before."""
    inside: "list[Statement]" = field(default_factory=list)


Statement = list[PowerShellToken]


def read_statements(text: str, reading: Reading) -> list[Statement]:
    return _statements(_tokens(text, reading), reading)


def _tokens(text: str, reading: Reading) -> Iterator[PowerShellToken]:
    line, glued = 1, False
    for match in _TOKEN.finditer(text):
        reading.spend()
        kind = match.lastgroup or ""
        if kind == "stray" and match[0] != "`":
            raise reading.unclosed("quote", line)
        if kind not in {"blank", "stray"}:
            yield PowerShellToken(kind, match[0], line, glued)
        line += match[0].count("\n")
        glued = kind not in {"blank", "end"}


def _statements(
    tokens: Iterator[PowerShellToken], reading: Reading, opener: PowerShellToken | None = None
) -> list[Statement]:
    statements: list[Statement] = [[]]
    for token in tokens:
        current = statements[-1]
        if token.kind == "close" and opener:
            break
        if token.kind == "open":
            with reading.nested():
                token.inside.extend(_statements(tokens, reading, token))
        if token.kind not in {"end", "close"}:
            if not current and len(statements) > 1 and token.text.lower() in {"else", "elseif", "{"}:
                statements.pop()
            statements[-1].append(token)
        elif current and current[-1].kind not in {"comma", "assign"} and current[-1].text != "+":
            statements.append([])
    else:
        if opener:
            raise reading.unclosed("bracket", opener.line)
    return [statement for statement in statements if statement]
