"""With drafting, a prompt must get the same answer from the cache as it gets cold."""

import asyncio
import secrets
from dataclasses import dataclass

from qwenstack.measure.checks.exam import Exam, NotApplicable, WrongAnswer
from qwenstack.measure.client import excerpt
from qwenstack.measure.prose import Ruler, rewrite_request, sentences, user
from qwenstack.measure.reply import Json, Reply
from qwenstack.measure.server import count_drafts, optional, read_counters

# vLLM caches a hybrid model in blocks of up to 2,160 tokens, and with drafting it leaves the last one unused. So half
# of this text comes in later turns, which then start from the states that earlier ones saved.
_TEXT, _QUICK_TEXT = 7200, 256
_ANSWER = 160
_SHORTEST_CONTEXT, _CONTEXT_OF_EACH = 2048, 10_000
# Rounding differs between a cold pass and a cached one, and may swap two tokens whose log odds are this close.
_TIE = 1.0
_FIX = "Turn drafting off: --set speculative_tokens=0. Report the engine's version to its makers."


@dataclass(frozen=True)
class _Turn:
    messages: list[Json]
    reply: Reply


async def cached_drafts(exam: Exam) -> str:
    """Holds conversations, whose turns build on the cache, and then asks their last turns again without the cache."""
    exam.need_context(_SHORTEST_CONTEXT)
    if not await _is_drafting(exam):
        raise NotApplicable("the server did not draft")
    ruler, at_once = await Ruler.of(exam.client), await _conversations_at_once(exam)
    scripts = [await _questions(exam, ruler, number) for number in range(at_once)]
    before = await read_counters(exam.client)
    held = await _hold_together(exam, scripts)
    replies = [turn.reply for turns in held for turn in turns]
    _, accepted = count_drafts(replies, before, await read_counters(exam.client))
    last = [turn for turns in held for turn in turns[-(exam.rounds // at_once) :]]
    # A few cached tokens are only the start of the chat template.
    cached = [turn for turn in last if turn.reply.cached_tokens > turn.reply.prompt_tokens // 4]
    if not cached:
        raise NotApplicable("too little came from the cache")
    ties = sum([await _parts_at_a_tie(exam, turn) for turn in cached])
    if not accepted:
        raise NotApplicable("the server accepted none of its drafts")
    most = max(turn.reply.cached_tokens for turn in cached)
    seen = f"the same answers cold and with {most} cached tokens, after {accepted:.0f} accepted drafts"
    return seen + (f", but for {ties} near ties" if ties else "")


async def _conversations_at_once(exam: Exam) -> int:
    """The reported faults need requests that share a batch. More than the server holds would only evict each other."""
    slots = (await optional(exam.client, "/props")).get("total_slots")
    room = (exam.context or 0) // _CONTEXT_OF_EACH
    return max(1, min(exam.rounds, room, slots if isinstance(slots, int) else room))


async def _questions(exam: Exam, ruler: Ruler, number: int) -> list[str]:
    """Each conversation has another length, so that they cross the cache's blocks at different times."""
    room = (exam.context or 2 * _TEXT) * 3 // 4 - 2 * (exam.rounds + 1) * _ANSWER
    text = min(_TEXT if exam.rounds > 1 else _QUICK_TEXT, room)
    lengths = [text // 2 - number * text // 10, *[text // 2 // exam.rounds] * exam.rounds]
    fillers = [" ".join(await ruler.fill(exam.rng, length)) for length in lengths]
    return [f"Note {secrets.token_hex(4)}. {filler} {_task(exam)}" for filler in fillers]


async def _hold_together(exam: Exam, scripts: list[list[str]]) -> list[list[_Turn]]:
    """In step, so that the prompts of each turn arrive together."""
    held: list[list[_Turn]] = [[] for _ in scripts]

    async def ask_next(turns: list[_Turn], question: str) -> None:
        earlier = [*turns[-1].messages, turns[-1].reply.as_message()] if turns else []
        messages = [*earlier, user(question)]
        turns.append(_Turn(messages, await _ask(exam, messages)))

    for questions in zip(*scripts, strict=True):
        for failure in await asyncio.gather(*map(ask_next, held, questions), return_exceptions=True):
            if failure:
                raise failure
    return held


async def _parts_at_a_tie(exam: Exam, turn: _Turn) -> bool:
    """False if the cold answer is the same. Raises WrongAnswer if it differs by more than a tie."""
    # Each engine has its own way to bypass the cache, and ignores the other's.
    cold, warm = await _ask(exam, turn.messages, cache_prompt=False, cache_salt=secrets.token_hex(8)), turn.reply
    if cold.cached_tokens:
        raise NotApplicable("the server's cache cannot be bypassed")
    if (cold.reasoning, cold.content) == (warm.reasoning, warm.content):
        return False
    _require_tie(cold, warm)
    return True


def _task(exam: Exam) -> str:
    return rewrite_request(sentences(exam.rng, 8))


async def _ask(exam: Exam, messages: list[Json], **fields: object) -> Reply:
    return await exam.ask(messages, _ANSWER, think=False, stream=False, logprobs=True, top_logprobs=5, **fields)


async def _is_drafting(exam: Exam) -> bool:
    before = await read_counters(exam.client)
    reply = await exam.ask([user(_task(exam))], _ANSWER)
    drafted, _ = count_drafts([reply], before, await read_counters(exam.client))
    return drafted > 0


def _require_tie(cold: Reply, warm: Reply) -> None:
    """Raises WrongAnswer unless the answers part at a token where the model was undecided."""
    pairs = zip(cold.choices, warm.choices, strict=False)
    ours, theirs = next(((a, b) for a, b in pairs if a.token != b.token), (None, None))
    if not (ours and theirs and (ours.odds or theirs.odds)):
        raise NotApplicable("the answers differ, and the server gives no probabilities that tell a tie from a fault")
    if ours.lead_over(theirs.token) + theirs.lead_over(ours.token) > _TIE:
        raise WrongAnswer(
            f"With drafting, a prompt got another answer with {warm.cached_tokens} tokens from the cache than cold.",
            f"cold: {excerpt(cold.content)[:100]!r}; cached: {excerpt(warm.content)[:100]!r}",
            _FIX,
            "cache-changes-answer",
        )
