"""From a log's bytes to its findings."""

from collections.abc import Iterable
from dataclasses import replace

from qwenstack.diagnosis.blocks import BLOCK_SIZE, text_blocks
from qwenstack.diagnosis.hits import hits
from qwenstack.diagnosis.reading import LogReading
from qwenstack.diagnosis.rulebook import SHARED
from qwenstack.diagnosis.verdict import LogVerdict, nothing_known
from qwenstack.findings import Finding, errors_in


def diagnose_stream(chunks: Iterable[bytes], engine: str = SHARED) -> list[Finding]:
    """Never empty: a log with nothing known in it gives one `unknown` finding. Without `engine`, the log tells it."""
    reading = LogReading()
    crash: list[Finding] = []
    for hit in hits(text_blocks(chunks)):
        if reading.ends_a_crash(hit):  # a restart cures nothing, so its cause is kept
            crash = errors_in(LogVerdict(reading, engine).findings())[:1]
        reading.note(hit)
    found = LogVerdict(reading, engine).findings()
    earlier = [replace(finding, cause=f"{finding.cause} It has started again since.") for finding in crash]
    by_code: dict[str, Finding] = {}
    for finding in [*errors_in(found), *earlier, *found]:
        by_code.setdefault(finding.code, finding)
    trouble = [finding for finding in by_code.values() if finding.severity != "info"]
    return trouble or list(by_code.values()) or [nothing_known(reading)]  # beside trouble, nothing is called harmless


def diagnose_text(text: str, engine: str = SHARED) -> list[Finding]:
    starts = range(0, len(text), BLOCK_SIZE)
    return diagnose_stream((text[start : start + BLOCK_SIZE].encode(errors="replace") for start in starts), engine)
