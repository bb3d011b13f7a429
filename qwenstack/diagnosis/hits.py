"""Finds the lines of a log that the rulebook knows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from qwenstack.diagnosis.blocks import LONGEST_MESSAGE
from qwenstack.diagnosis.choices import choices_in
from qwenstack.diagnosis.rulebook import Signal, dialects, rulebook
from qwenstack.redaction import MASK, printable, redact

_EVIDENCE_LENGTH = 400
_SEQUEL_LENGTH = 1024  # how far after a refused value the list of allowed ones may end
_LETTERS_ONLY = bytes(byte if chr(byte).isascii() and chr(byte).isalpha() else ord(" ") for byte in range(256))
_COMPOSE_PREFIX = re.compile(r"([\w.-]{1,100}) +\| ?")
_SHARED_PREFIXES = (
    r"\s",
    r"[\w.-]{1,100} +\|",  # Compose
    r"\d{4}-\d\d-\d\dT[\d:.]+Z",  # docker logs --timestamps
    r"#\d+ \d+\.\d+\s",  # BuildKit
)
# In somebody else's log, a secret is known only by what stands before it.
_LABELLED_SECRET = re.compile(
    r"""((?:api[-_]?key|hf[-_]token|[?&]token|password|secret)\\?["']?\s?[=:][\s\[\\"']{0,4}"""
    r"""|(?:--api-key|--hf-token|-hft|bearer)\s["']?)(?!\[?hidden\])[^\s"'\\&\[-][^\s"'\\&]*""",
    re.IGNORECASE,
)


def _hide_secrets(text: str) -> str:
    return _LABELLED_SECRET.sub(rf"\1{MASK}", redact(text))


@dataclass(frozen=True)
class Hit:
    entry: Signal
    position: int
    """Grows through the log. Hits on one line share it."""
    line: str
    matched: str
    captured: dict[str, str]

    @property
    def service(self) -> str:
        """Who wrote the line, in a Compose log of several containers."""
        prefix = _COMPOSE_PREFIX.match(self.line)
        return prefix[1] if prefix else ""

    @property
    def evidence(self) -> str:
        prefixes = [*_SHARED_PREFIXES, *(prefix for dialect in dialects().values() for prefix in dialect.prefixes)]
        line = printable(re.sub(f"^(?:{'|'.join(prefixes)})*", "", _hide_secrets(self.line))).strip()
        if len(line) <= _EVIDENCE_LENGTH:
            return line
        start = max(0, line.find(self.matched[:20]) - _EVIDENCE_LENGTH // 4)
        end = start + _EVIDENCE_LENGTH
        return ("..." if start else "") + line[start:end] + ("..." if end < len(line) else "")

    def fill(self, template: str) -> str:
        shown = _hide_secrets(self.line)
        hidden = {name: MASK for name, value in self.captured.items() if value in self.line and value not in shown}
        return template.format_map(self.captured | hidden)


def _hits_in(block: str, sequel: str, offset: int) -> Iterator[Hit]:
    folded = block.encode("ascii", "replace").lower()  # one byte for each character, so that offsets carry over
    # A log repeats few words. Searching those first spares nearly every phrase its pass over the block.
    words = set(folded.translate(_LETTERS_ONLY).split())
    joined_words = b" ".join(words)
    quotations = [re.compile(quotation.encode()) for dialect in dialects().values() for quotation in dialect.quotations]
    for entry in rulebook():
        for phrase in entry.phrases:
            if not phrase.may_match(words, joined_words):
                continue
            end = 0
            while match := phrase.pattern.search(folded, end):
                earliest = max(0, match.start() - LONGEST_MESSAGE)
                start = max(earliest, folded.rfind(b"\n", earliest, match.start()) + 1)
                end = folded.find(b"\n", match.end(), match.end() + LONGEST_MESSAGE)
                end = match.end() + LONGEST_MESSAGE if end < 0 else end
                line = folded[start:end]
                captured = {name: block[slice(*match.span(name))] for name in phrase.pattern.groupindex}
                if "refused" in captured:
                    after = (block[match.end() : match.end() + _SEQUEL_LENGTH] + sequel)[:_SEQUEL_LENGTH]
                    captured |= choices_in(_hide_secrets(after), captured["refused"])
                if not entry.accepts(line.decode(), captured) or any(q.search(line) for q in quotations):
                    continue
                yield Hit(entry, offset + start, block[start:end], block[slice(*match.span())], captured)
                if entry.once:
                    break


def _with_sequels(blocks: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each block with the text that follows it. Short blocks are joined."""
    current = following = ""
    for block in blocks:
        following += block
        if len(following) >= _SEQUEL_LENGTH:
            yield current, following[:_SEQUEL_LENGTH]
            current, following = following, ""
    yield current, following
    yield following, ""


def hits(blocks: Iterable[str]) -> Iterator[Hit]:
    """In the order of the log, and within a line in the order of the rulebook."""
    offset = 0
    for block, sequel in _with_sequels(blocks):
        if block:
            yield from sorted(_hits_in(block, sequel, offset), key=lambda hit: hit.position)
        offset += len(block)
