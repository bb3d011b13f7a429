"""A message as a program prints it, with holes for the parts that vary.

Letter case, the width of a space and the kind of quote do not count. `...` skips text within the line, `{a|b}` is
either, `{name}` captures a word or path and `{name#}` a number; `{#}` is any number. `^` and `$` hold the wording to
the start and end of the line. Every hole is bounded and a skip is never retried, so a search takes linear time.
"""

import re
from functools import cached_property

_HOLE = re.compile(r"(\{[^{}]*\})")
_QUOTES = "'\"`"


def _literal(text: str) -> str:
    special = {" ": r"[ \t]{0,40}+", "^": r"(?:^|\|)[ \t]{0,40}+", "$": r"[ \t]{0,40}+$"}
    special |= dict.fromkeys(_QUOTES, rf"\\{{0,3}}[{_QUOTES}]")
    return "".join(special.get(character) or re.escape(character) for character in text)


def _part(text: str) -> str:
    if not _HOLE.fullmatch(text):
        return _literal(text)
    inside = text[1:-1]
    if "|" in inside:
        return f"(?:{'|'.join(map(_literal, inside.split('|')))})"
    value = r"\d{1,20}+(?:\.\d{1,9}+)?" if inside.endswith("#") else r"[\w./@+:-]{0,200}[\w/+]"
    name = inside.rstrip("#")
    return f"(?P<{name}>{value})" if name else value


class Wording:
    def __init__(self, text: str) -> None:
        self.text = text.lower()
        self.words = sorted(re.findall(rb"[a-z]+", _HOLE.sub(" ", self.text).encode()), key=len, reverse=True)
        """Runs of letters that every match holds, the rarest (longest) first."""

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        """For lower-case ASCII. Compiled on demand, since a log comes near only a few wordings."""
        first, *later = ("".join(map(_part, _HOLE.split(piece.strip()))) for piece in self.text.split("..."))
        return re.compile((first + "".join(f"(?>.{{0,400}}?{piece})" for piece in later)).encode(), re.MULTILINE)
