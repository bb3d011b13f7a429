"""`check --soak`: sessions for as long as asked, first one that fills the context and then many at once, in turns."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from itertools import count

from qwenstack.engines import settings_for
from qwenstack.facts.sessions import Turn
from qwenstack.findings import Finding
from qwenstack.measure.amounts import MAX_STREAMS
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.prose import user
from qwenstack.measure.server import identify, optional
from qwenstack.measure.sessions.conversation import SHORTEST_SESSION, Conversation, need_room
from qwenstack.measure.sessions.faults import answer_fault, call_fault
from qwenstack.measure.target import ServerHost
from qwenstack.progress import Report

_UNKNOWN_CONTEXT = 32768
_UNKNOWN_CONCURRENCY = 4
_TURNS = 16
_LONGEST_ANSWER = 1024
_YARDSTICK_TOKENS = 48
_YARDSTICK_REPEATS = 3
# A request fails a moment before Docker sees the death behind it.
_DEATH_SECONDS = 5


@dataclass
class Observed:
    """All that a soak saw."""

    depth: int
    cache: int
    """A recipe's context is either one request's, or that of a cache which its requests divide."""
    concurrency: int
    turns: list[Turn] = field(default_factory=list)
    calls: int = 0
    bad_answers: list[Finding] = field(default_factory=list)
    bad_calls: list[Finding] = field(default_factory=list)
    rounds: int = 0
    """Those that ran to their end."""
    seconds: float = 0.0
    failure: Finding | None = None
    speed_before: list[float] = field(default_factory=list)
    speed_after: list[float] = field(default_factory=list)
    memory: list[tuple[int | None, int | None]] = field(default_factory=list)
    """The bytes in use on the GPUs and in RAM after each round."""


async def prepare_soak(client: Client, place: ServerHost) -> Observed:
    context = await identify(client)
    need_room(context, "--soak")
    depth = context or _UNKNOWN_CONTEXT
    cache = max(depth, (place.recipe and place.recipe.context) or 0)
    seen = Observed(depth, cache, min(await _concurrency(client, place), cache // SHORTEST_SESSION, MAX_STREAMS))
    seen.speed_before = await _yardstick(client)
    return seen


async def run_soak(
    seen: Observed, client: Client, place: ServerHost, seconds: float, seed: int, report: Report
) -> None:
    """It ends early only if the server fails. A turn that has begun is waited for, or a late hang would pass."""
    started, numbers = time.monotonic(), count()

    async def session(number: int, tokens: int, together: int) -> bool:
        """Whether it ran to its end. Sampling is the server's own, and so is thinking in every third one."""
        fields = {"chat_template_kwargs": {"enable_thinking": False}} if number % 3 != 1 else {}
        budget, rng = min(_LONGEST_ANSWER, tokens // 16), random.Random(f"{seed} {number}")
        async for turn, reply in Conversation(client, rng, tokens, _TURNS, budget, fields, together).replay():
            seen.turns.append(turn)
            seen.calls += len(reply.tool_calls)
            seen.bad_answers += filter(None, [answer_fault(reply)])
            seen.bad_calls += filter(None, [call_fault(reply)])
            if together == 1:
                report(f"{time.monotonic() - started:.0f} s: turn {turn.number}, {turn.prompt_tokens} tokens")
            if time.monotonic() - started >= seconds:
                return False
        return True

    try:
        while not seen.failure and (not seen.turns or time.monotonic() - started < seconds):
            together = seen.concurrency if seen.rounds % 2 else 1
            tokens = min(seen.depth, seen.cache // together)
            report(f"round {seen.rounds + 1}: {together} at once, each to {tokens} tokens")
            async with asyncio.TaskGroup() as group:
                sessions = [group.create_task(session(next(numbers), tokens, together)) for _ in range(together)]
            seen.rounds += all(each.result() for each in sessions)
            seen.memory.append((place.gpu_bytes_in_use(), place.ram_bytes_in_use()))
            seen.failure = place.death()
        if not seen.failure:
            seen.speed_after = await _yardstick(client)
    except* ServerError as errors:
        first = errors.exceptions[0]
        assert isinstance(first, ServerError)
        seen.failure = await _death_behind(place) or first.findings[0]
    finally:
        seen.seconds = time.monotonic() - started


async def _concurrency(client: Client, place: ServerHost) -> int:
    if place.recipe and (parallel := settings_for(place.recipe).parallel):
        return parallel
    slots = (await optional(client, "/props")).get("total_slots")
    return slots if isinstance(slots, int) and slots > 0 else _UNKNOWN_CONCURRENCY


async def _yardstick(client: Client) -> list[float]:
    """Generation speeds for one and the same short request, since no two turns of a session are comparable."""
    story = [user("Write a long story about a lighthouse.")]
    replies = [
        await client.chat(story, max_tokens=_YARDSTICK_TOKENS, ignore_eos=True, temperature=0)
        for _ in range(_YARDSTICK_REPEATS)
    ]
    return [speed for reply in replies if (speed := reply.tokens_per_second)]


async def _death_behind(place: ServerHost) -> Finding | None:
    for _ in range(_DEATH_SECONDS if place.subject.image_id else 0):
        await asyncio.sleep(1)
        if death := place.death():
            return death
    return None
