"""A message as a program prints it, with holes for the parts that vary.

Letter case, the width of a space and the kind of quote do not count. `...` skips text within the line, `{a|b}` is
either, `{name}` captures a word or path and `{name#}` a number; `{#}` is any number. `^` and `$` hold the wording to
the start and end of the line. Every hole is bounded and a skip is never retried, so a search takes linear time.
"""

import re
from functools import cached_property
from itertools import product

_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")
_CAPTURE = re.compile(r"\{(\w*)(#?)\}")
_SPACE = r"[ \t]{0,40}+"
_SPECIAL = {" ": _SPACE, "^": rf"(?:^|\|){_SPACE}", "$": f"{_SPACE}$"} | dict.fromkeys("'\"`", r"""\\{0,3}['"`]""")


def _translate(token: re.Match[str]) -> str:
    name, is_number = token.groups()
    if name is None:
        return _SPECIAL.get(token[0]) or re.escape(token[0])
    value = r"\d{1,20}+(?:\.\d{1,9}+)?" if is_number else r"[\w./@+:-]{0,200}[\w/+]"
    return f"(?P<{name}>{value})" if name else value


class Phrase:
    """A wording with every choice made. Its plain words and plain start are what make it quick to search for."""

    def __init__(self, text: str) -> None:
        self.text = text
        outline = re.sub(rf"{_CAPTURE.pattern}| ?\.\.\. ?", "*", f"*{text}*").encode()
        self._whole_words = frozenset(re.findall(rb"(?<![a-z*])[a-z]++(?!\*)", outline))
        # Beside a hole or at an end, a word may be part of a longer one.
        self._word_parts = set(re.findall(rb"[a-z]+", outline)) - self._whole_words

    def may_match(self, words: set[bytes], joined_words: bytes) -> bool:
        """Whether a text of these runs of letters is worth searching."""
        return self._whole_words <= words and all(map(joined_words.__contains__, self._word_parts))

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        """For lower-case ASCII. Compiled on demand, since a log comes near only a few phrases."""
        first, *later = (re.sub(f"{_CAPTURE.pattern}|.", _translate, part.strip()) for part in self.text.split("..."))
        return re.compile((first + "".join(f"(?>.{{0,400}}?{part})" for part in later)).encode(), re.MULTILINE)


def phrases_of(wording: str) -> list[Phrase]:
    choices = [part.split("|") for part in _CHOICE.split(wording.lower())]
    return [Phrase("".join(chosen)) for chosen in product(*choices)]
