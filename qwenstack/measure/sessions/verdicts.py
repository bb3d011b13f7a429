"""Turns what a soak saw into checks."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

from qwenstack.engines import engine_for, settings_for
from qwenstack.engines.advice import worded
from qwenstack.facts.host import MIB
from qwenstack.facts.results import CheckResult
from qwenstack.findings import Finding
from qwenstack.measure.checks.exam import NotApplicable
from qwenstack.measure.client import Client
from qwenstack.measure.sessions.soak import Observed
from qwenstack.recipe.schema import Recipe

_LEAST_SPEED_KEPT = 0.85
_GPU_SLACK_MIB = 256
_RAM_SLACK_MIB = 1024
# Buffers grow until the engine has seen both the longest prompt and the most requests.
_WARMING_ROUNDS = 2

SessionOutcome = str | Finding
"""What passed, or what failed."""


def verdicts(seen: Observed, client: Client, recipe: Recipe | None) -> list[CheckResult]:
    judges: dict[str, Callable[[], SessionOutcome]] = {
        "soak-server": lambda: _server(seen),
        "soak-reach": lambda: _reach(seen),
        "soak-answers": lambda: _answers(seen),
        "soak-tools": lambda: _tools(seen),
        "soak-speed": lambda: _speed(seen),
        "soak-memory": lambda: _memory(seen, recipe),
    }
    results = []
    for name, judge in judges.items():
        try:
            outcome = judge()
        except NotApplicable as reason:
            results.append(CheckResult(name=name, status="skip", detail=str(reason)))
            continue
        if isinstance(outcome, Finding):
            finding = replace(outcome, fix=worded(outcome.fix, client.engine, client.family))
            results.append(CheckResult(name=name, status="fail", detail=finding.cause, finding=finding))
        else:
            results.append(CheckResult(name=name, status="pass", detail=outcome))
    results[0].seconds = seen.seconds
    return results


def _deepest(seen: Observed) -> int:
    return max((turn.prompt_tokens for turn in seen.turns), default=0)


def _server(seen: Observed) -> SessionOutcome:
    if seen.failure:
        return replace(seen.failure, cause=f"After {len(seen.turns)} turns: {seen.failure.cause}")
    return f"answered all {len(seen.turns)} turns"


def _reach(seen: Observed) -> SessionOutcome:
    reached = f"prompts of up to {_deepest(seen)} tokens in a context of {seen.depth}"
    if not seen.rounds:
        raise NotApplicable(f"ended before the context was full: {reached}")
    if _deepest(seen) < seen.depth // 2:
        fix = "Raise the server's context, and turn its prompt truncation or context shift off."
        return Finding(
            "error", f"The server silently cut a full session: it read {reached}.", fix, code="prompt-truncated"
        )
    if seen.rounds == 1 and seen.concurrency > 1:
        raise NotApplicable(f"{reached}, but it ended before {seen.concurrency} sessions had run at once")
    return f"{seen.rounds} rounds, {reached}, up to {seen.concurrency} at once"


def _first_of(faults: list[Finding], seen: Observed) -> Finding:
    return replace(faults[0], cause=f"{faults[0].cause} {len(faults)} of {len(seen.turns)} turns failed this check.")


def _answers(seen: Observed) -> SessionOutcome:
    if not seen.turns:
        raise NotApplicable("there was no answer")
    return _first_of(seen.bad_answers, seen) if seen.bad_answers else "none was empty or looped"


def _tools(seen: Observed) -> SessionOutcome:
    if seen.bad_calls:
        return _first_of(seen.bad_calls, seen)
    if not seen.calls:
        raise NotApplicable("the model called no tool")
    return f"{seen.calls} calls, none broken"


def _speed(seen: Observed) -> SessionOutcome:
    """The best figure at the end, so that one disturbed request is no slowdown."""
    if not (seen.speed_before and seen.speed_after):
        raise NotApplicable("it could not be measured both before and after")
    before, after = median(seen.speed_before), max(seen.speed_after)
    change = f"{before:.1f} tokens/s before and {after:.1f} after"
    if after >= _LEAST_SPEED_KEPT * before:
        return change
    fix = "Look for a hot GPU, swapping and other users. If a restart cures it, the fault is the engine's."
    return Finding("error", f"The same request became slower: {change}.", fix, code="slowdown")


def _memory(seen: Observed, recipe: Recipe | None) -> SessionOutcome:
    if seen.failure or len(seen.memory) <= _WARMING_ROUNDS:
        raise NotApplicable(f"it needs more than {_WARMING_ROUNDS} rounds on a server that stays up")
    (gpu_first, ram_first), (gpu_last, ram_last) = seen.memory[_WARMING_ROUNDS - 1], seen.memory[-1]
    grown: dict[str, tuple[int, int]] = {}
    if gpu_first is not None and gpu_last is not None:
        grown["GPU memory"] = (gpu_last - gpu_first) // MIB, _GPU_SLACK_MIB
    if recipe and ram_first is not None and ram_last is not None:
        cache = engine_for(recipe).vitals.prompt_cache(settings_for(recipe))
        grown["RAM"] = (ram_last - ram_first) // MIB, _RAM_SLACK_MIB + (cache.ram_mib if cache else 0)
    if not grown:
        raise NotApplicable("the server's memory cannot be seen from here")
    for kind, (mib, allowed) in grown.items():
        if mib > allowed:
            cause = f"{kind} grew by {mib} MiB after the first {_WARMING_ROUNDS} rounds; {allowed} are allowed."
            fix = "Make sure that no other program grew, then try another engine version, or turn speculation off."
            return Finding("error", cause, fix, code="memory-growth")
    return ", ".join(f"{kind} {mib:+} MiB" for kind, (mib, _) in grown.items())
