"""`bench --agent`: how long does each turn of a growing session keep an agent waiting, and is the cache working?"""

import random
from collections.abc import AsyncIterator
from itertools import pairwise
from statistics import median
from typing import Literal

from qwenstack.engines import all_engines, engine_named, settings_for
from qwenstack.errors import InputError
from qwenstack.facts.results import Speeds
from qwenstack.facts.sessions import CacheVerdict, Session, Turn
from qwenstack.measure.amounts import Amounts, counts, words
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.keeping import kept
from qwenstack.measure.server import growth, identify, read_counters
from qwenstack.measure.sessions.conversation import SHORTEST_SESSION, Conversation, need_room
from qwenstack.measure.speed.gpu_memory import PeakMemory
from qwenstack.measure.target import Target, measure_into, open_target
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.state.runs import Run

_USUAL, _QUICK = (32768, 12), (16384, 6)
"""The depth and the turns. A cache of 2,100-token blocks shows its worth only at such depths."""
# Of what the turn before had sent. A cache of whole blocks loses up to two of them in each turn.
_WORKING_SHARE = 0.6
# The start of the chat template alone is no hit.
_NO_SHARE = 0.1


def agent_bench(
    target: Target, model: str | None, depth: Amounts, generate: int, quick: bool, timeout: float, report: Report
) -> Run:
    asked = _asked_depth(depth)
    with open_target(target, model) as (endpoint, place):
        run = Run(kind="bench", subject=place.subject)
        speeds = run.speeds = Speeds()

        async def replay(client: Client) -> None:
            turns: list[Turn] = []
            try:
                async for turn in _turns(client, asked, generate, quick):
                    turns.append(turn)
                    report(f"turn {turn.number}: {turn.prompt_tokens} tokens, waited {turn.wait:.1f} s")
            except ServerError as error:
                if not turns:
                    raise
                speeds.failure = error.findings[0]
            finally:
                run.session = judged(turns, place.recipe.engine if place.recipe else client.engine, place.recipe)

        with kept(run, report):
            with PeakMemory(place.gpu_bytes_in_use) as peak:
                measure_into(run, endpoint, timeout, replay)
            peak.record_in(speeds, counts_other_programs=place.counts_other_programs)
    return run


def _asked_depth(depth: Amounts) -> int | Literal["full"] | None:
    if depth is None:
        return None
    if words(depth) == ["full"]:
        return "full"
    if len(words(depth)) > 1:
        raise InputError("With --agent, --depth is the one length that the session grows to.", "Write it like 64k.")
    return counts(depth, "--depth", SHORTEST_SESSION)[0]


async def _turns(
    client: Client, depth: int | Literal["full"] | None, generate: int, quick: bool
) -> AsyncIterator[Turn]:
    context = await identify(client)
    need_room(context, "--agent")
    usual_depth, most_turns = _QUICK if quick else _USUAL
    tokens = _depth(depth, context, usual_depth)
    if generate > tokens // 4:
        raise InputError(
            f"--generate {generate} leaves a session of {tokens} no room.", f"Ask for {tokens // 4} or less."
        )
    # Unseeded: a session of an earlier run may still be in the server's cache.
    conversation = Conversation(client, random.Random(), tokens, most_turns, generate, {"temperature": 0})
    before = await read_counters(client)
    async for turn, _ in conversation.replay():
        after = await read_counters(client)
        counted = min(max(round(growth(before, after, "prefix_cache_hits_total")), 0), turn.prompt_tokens)
        turn.cached_tokens, before = turn.cached_tokens or counted, after
        yield turn


def _depth(asked: int | Literal["full"] | None, context: int | None, usual: int) -> int:
    if asked is None:
        return min(usual, context or usual)
    if asked == "full":
        if context is None:
            raise InputError("This server does not tell its context length.", "Give a number, such as `--depth 64k`.")
        return context
    if context and asked > context:
        raise InputError(f"A depth of {asked} is more than the server's context of {context}.", "Use `--depth full`.")
    return asked


def judged(turns: list[Turn], engine: str | None, recipe: Recipe | None) -> Session:
    """By the later half of the turns, where a miss costs most."""
    if not (pairs := list(pairwise(turns))[(len(turns) - 1) // 2 :]):
        return Session(turns=turns)
    sent = sum(earlier.prompt_tokens for earlier, _ in pairs)
    reused = sum(min(later.cached_tokens, earlier.prompt_tokens) for earlier, later in pairs) / sent
    verdict: CacheVerdict = "works" if reused >= _WORKING_SHARE else "misses" if reused >= _NO_SHARE else "unused"
    if not reused and not engine and _waits_stay_level(turns):
        return Session(turns=turns, cache="unreported")
    cure = "" if verdict == "works" else _cure(engine, recipe, verdict)
    return Session(turns=turns, cache=verdict, reused=reused, cure=cure)


def _waits_stay_level(turns: list[Turn]) -> bool:
    """Without a cache the wait grows at least as the prompt does, so the wait for each token would not fall."""
    waits = [turn.wait / turn.prompt_tokens for turn in turns[1:]]
    return len(waits) >= 4 and median(waits[-3:]) < min(waits[:2]) * 0.6


def _cure(engine: str | None, recipe: Recipe | None, verdict: CacheVerdict) -> str:
    """A recipe tells whether the cache is turned off. Without one, a cache that gives nothing may be."""
    cures = []
    for each in [engine_named(engine)] if engine else all_engines():
        if cache := each.vitals.prompt_cache(settings_for(recipe) if recipe else None):
            if cache.is_on is False:
                cure = f"The recipe has it off: {cache.switch}."
            elif cache.is_on or verdict == "misses":
                cure = f"To keep more, {cache.levers}."
            else:
                cure = f"If it is off, {cache.switch}. Otherwise, {cache.levers}."
            cures.append(cure if engine else f"On {each.title}: {cure}")
    return " ".join(cures)
