"""With drafting, a prompt must get the same answer from the cache as it gets cold."""

import secrets

from qwenstack.measure.checks.exam import Exam, NotApplicable, WrongAnswer
from qwenstack.measure.client import excerpt
from qwenstack.measure.prose import Ruler, rewrite_request, sentences, user
from qwenstack.measure.reply import Json, Reply
from qwenstack.measure.server import growth, read_counters

# vLLM caches a hybrid model in blocks of up to 2,160 tokens, and with drafting it leaves the last one unused.
_PROMPT, _QUICK_PROMPT = 4800, 256
_ANSWER = 160
_SHORTEST_CONTEXT = 2048
# Rounding differs between a cold pass and a cached one, and may swap two tokens whose log odds are this close.
_TIE = 1.0
_FIX = "Turn drafting off: --set speculative_tokens=0. Report the engine's version to its makers."


async def cached_drafts(exam: Exam) -> str:
    """Holds a conversation, whose turns build on the cache, and then asks each turn again without the cache."""
    exam.need_context(_SHORTEST_CONTEXT)
    if not await _is_drafting(exam):
        raise NotApplicable("the server did not draft")
    ruler = await Ruler.of(exam.client)
    room = min(
        _PROMPT if exam.rounds > 1 else _QUICK_PROMPT,
        (exam.context or 2 * _PROMPT) * 3 // 4 - 2 * exam.rounds * _ANSWER,
    )
    filler = " ".join(await ruler.fill(exam.rng, room))
    messages = [user(f"Note {secrets.token_hex(4)}. {filler} {_task(exam)}")]
    answer = await _ask(exam, messages)
    turns: list[tuple[list[Json], Reply]] = []
    for _ in range(exam.rounds):
        messages = [*messages, answer.as_message(), user(_task(exam))]
        turns.append((messages, answer := await _ask(exam, messages)))
    if not any(warm.cached_tokens for _, warm in turns):
        raise NotApplicable("nothing came from the cache")
    ties = 0
    for messages, warm in turns:
        # Each engine has its own way to bypass the cache, and ignores the other's.
        cold = await _ask(exam, messages, cache_prompt=False, cache_salt=secrets.token_hex(8))
        if cold.cached_tokens:
            raise NotApplicable("the server's cache cannot be bypassed")
        if cold.content != warm.content:
            _require_tie(cold, warm)
            ties += 1
    cached = max(warm.cached_tokens for _, warm in turns)
    return f"the same answers cold and with {cached} cached tokens" + (f", but for {ties} near ties" if ties else "")


def _task(exam: Exam) -> str:
    return rewrite_request(sentences(exam.rng, 8))


async def _ask(exam: Exam, messages: list[Json], **fields: object) -> Reply:
    return await exam.ask(messages, _ANSWER, think=False, stream=False, logprobs=True, top_logprobs=5, **fields)


async def _is_drafting(exam: Exam) -> bool:
    before = await read_counters(exam.client)
    reply = await exam.ask([user(_task(exam))], _ANSWER)
    drafted = growth(before, await read_counters(exam.client), "spec_decode_num_draft_tokens_total")
    return drafted > 0 or bool(reply.timings.get("draft_n"))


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
