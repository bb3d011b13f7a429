"""Holds the speeds in a server's log against the estimate, and says why they fall short."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qwenstack.diagnosis.rulebook import dialects
from qwenstack.facts.speed import Speed, tokens_a_second
from qwenstack.findings import Finding

_FEWEST_TOKENS = 32
"""A shorter answer times mostly its own start."""
_POOR_ACCEPTANCE = 0.35


@dataclass(frozen=True)
class LoggedSpeed:
    tokens_a_second: float
    context: int | None
    """The tokens that the request held, where the log tells."""


@dataclass(frozen=True)
class Circumstances:
    """What is known of a slow server besides its speed."""

    warnings: Sequence[Finding] = ()
    draft_acceptance: float | None = None
    gpu_neighbours: Sequence[str] = ()
    may_spill: bool = False
    """Whether a card is full under a driver that then goes on in the system's RAM."""


def logged_speeds(log: str, engine: str) -> list[LoggedSpeed]:
    if engine not in dialects() or not (timing := dialects()[engine].timing):
        return []
    timings = (match.groupdict() for match in re.finditer(timing, log))
    return [
        LoggedSpeed(float(each["speed"]), int(each["context"]) if each.get("context") else None)
        for each in timings
        if float(each["speed"]) > 0 and int(each.get("tokens", _FEWEST_TOKENS)) >= _FEWEST_TOKENS
    ]


def shortfall(speeds: Sequence[LoggedSpeed], expected: Speed) -> str | None:
    """In words, if even the best answer was below the estimate's range. An unknown context counts as a full one."""

    def usual(logged: LoggedSpeed) -> float:
        return 1 / expected.seconds_at(expected.full.context if logged.context is None else logged.context)

    best = max(speeds, key=lambda logged: logged.tokens_a_second / usual(logged), default=None)
    if best is None or best.tokens_a_second >= (least := usual(best) * expected.low / expected.decode_tps):
        return None
    return (
        f"The server writes at best {tokens_a_second(best.tokens_a_second)} tokens a second, "
        f"where `fit` expects {tokens_a_second(usual(best))} and no fewer than {tokens_a_second(least)}."
    )


def slow_finding(measured: str, expected: Speed, circumstances: Circumstances) -> Finding:
    reasons = list(_reasons(expected, circumstances)) or [
        (
            "Nothing in its log or settings explains that.",
            "While it answers, look for a low clock or a power limit with `nvidia-smi -q -d PERFORMANCE,CLOCK`.",
        )
    ]
    causes, fixes = zip(*reasons, strict=True)
    fix = " ".join([*fixes, "`qwenstack bench` measures it with no other request in the way."])
    return Finding("warning", " ".join([measured, *causes]), fix, code="slower-than-expected")


def _reasons(expected: Speed, circumstances: Circumstances) -> Iterator[tuple[str, str]]:
    if circumstances.warnings:
        codes = ", ".join(warning.code for warning in circumstances.warnings)
        yield f"Its log shows a likely reason ({codes}).", "Follow the other warnings first."
    if (accepted := circumstances.draft_acceptance) is not None and accepted < _POOR_ACCEPTANCE:
        yield f"Only {accepted:.0%} of its drafted tokens are accepted.", "Try `--set speculative_tokens=0`."
    if circumstances.may_spill:
        cause = "A card is full, and under WSL2 the driver then moves memory to the system's RAM."
        yield cause, "Leave more of the card free with a shorter context (`--set context=`)."
    if circumstances.gpu_neighbours:
        yield f"It shares the GPU with {', '.join(circumstances.gpu_neighbours)}.", "Stop what you can of that."
    if expected.empty.limit == "ram-bandwidth":
        cause = "Its speed is that of the weights in RAM."
        yield cause, "Check that the RAM runs on every channel at its rated speed, and that the machine does not swap."
