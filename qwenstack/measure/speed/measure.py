"""Sends a case's requests and turns the replies into figures."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from qwenstack.facts.results import Case, Measurement, Percentiles, Speeds, Spread
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.prose import Ruler, no_usage, prompt_tokens, rewrite_request, system, user
from qwenstack.measure.reply import Json, Reply, member
from qwenstack.measure.server import count_drafts, growth, identify, read_counters
from qwenstack.measure.speed.workload import Workload
from qwenstack.runtime.answers import encoder_request

_TASK = "\n\nWrite a long story about the first of these people."
_ENCODER_FRAME = 8
"""Room for special tokens and a reranker's query."""
_LONG_WARM_PROMPT = 8192
"""vLLM caches whole blocks, of up to 2,160 tokens for a hybrid model, and speculation leaves the last one unused."""
_LEAST_HIT = 0.1
"""Of the prompt. The start of the chat template alone is no hit."""


async def run_workload(
    client: Client, workload: Workload, report: Callable[[str], None], speeds: Speeds | None = None
) -> Speeds:
    """Each case is added to `speeds` as it ends."""
    context = await identify(client)
    if client.task != "chat":
        workload = replace(workload, depths=(), generate=0, warm=False, rewrite=False)
    cases, too_long = workload.cases(context)
    speeds = speeds or Speeds()
    speeds.notes += [f"{case.label} was left out: the context is {context}." for case in too_long]
    for number, planned in enumerate(cases, 1):
        report(f"[{number}/{len(cases)}] {planned.label}")
        try:
            measurement = await measure(client, planned, workload.repeats)
            if planned.warm and not _hit_cache(measurement):
                measurement, note = await _lengthen(client, measurement, workload.repeats, context)
                speeds.notes.append(note)
        except ServerError as error:
            if not speeds.measurements:
                raise
            speeds.failure = error.findings[0]
            speeds.notes.append(f"The run stopped at {planned.label}: {speeds.failure.cause}")
            break
        speeds.measurements.append(measurement)
        case = measurement.case
        if measurement.completion_tokens < case.generate:
            speeds.notes.append(f"{case.label} stopped after {measurement.completion_tokens} tokens on average.")
        if measurement.prompt_tokens < 0.9 * (case.depth + case.prompt):
            speeds.notes.append(f"{case.label}: the server read only {measurement.prompt_tokens} prompt tokens.")
    return speeds


def _hit_cache(measurement: Measurement) -> bool:
    return measurement.cached_tokens >= _LEAST_HIT * measurement.prompt_tokens


async def _lengthen(client: Client, missed: Measurement, repeats: int, context: int | None) -> tuple[Measurement, str]:
    """Tries a warm case that missed the cache again with a longer prompt. Returns the one to keep, and a note."""
    case = missed.case
    prompt = min(_LONG_WARM_PROMPT, (context or 0) - case.generate)
    if prompt > case.prompt:
        longer = await measure(client, case.model_copy(update={"prompt": prompt}), repeats)
        if _hit_cache(longer):
            return longer, (
                f"{case.label} missed the prefix cache, which holds only whole blocks, so {longer.case.label} took its "
                f"place. {longer.cached_tokens} of its tokens came from the cache."
            )
    return missed, (
        f"{case.label}: the server reported no cache hit, so take these figures for a cold prompt's. "
        "Check that prefix caching is on."
    )


async def _measure_encoding(client: Client, case: Case, repeats: int) -> Measurement:
    """Sends one request with `concurrency` passages, as a program that indexes documents does."""
    rng, ruler, speeds, seconds = random.Random(), await Ruler.of(client), [], []
    for _ in range(repeats + 1):
        texts = [" ".join(await ruler.fill(rng, case.prompt - _ENCODER_FRAME)) for _ in range(case.concurrency)]
        started = time.perf_counter()
        answer = await client.json(*encoder_request(client.task, client.model, texts))
        seconds.append(time.perf_counter() - started)
        try:
            tokens = member(member(answer, "usage", dict), "total_tokens", int)
        except ValueError:
            tokens = 0
        if not tokens:
            raise no_usage(client)
        speeds.append(tokens / seconds[-1])
    return Measurement(  # the first request only warms up
        case=case,
        prompt_speed=Spread.of(speeds[1:]),
        latency=Percentiles.of(seconds[1:]),
        prompt_tokens=tokens // case.concurrency,
    )


async def measure(client: Client, case: Case, repeats: int) -> Measurement:
    if client.task != "chat":
        return await _measure_encoding(client, case, repeats)
    rng = random.Random()  # unseeded: a prompt of an earlier run may still be in the server's cache
    ruler = await Ruler.of(client)
    frame = await prompt_tokens(client, _fresh(rng, [], case))
    # A few tokens short rather than over, so that a case as long as the context still fits.
    length = case.depth + case.prompt - frame - 2
    text = await ruler.fill(rng, length)

    async def next_prompt() -> list[Json]:
        if case.warm:
            return first
        # An n-gram drafter remembers earlier requests, so what is to be copied shares no sentence with them.
        return _fresh(rng, await ruler.fill(rng, length) if case.rewrite else text, case)

    first = _fresh(rng, text, case)
    if case.warm:
        # After a one-token answer, llama.cpp drops a hybrid model's cache when the same prompt comes again.
        await _batch(client, [first], 2)
    else:
        # Kernels are compiled for each shape on first use. The depth is left out, as it would take minutes.
        short = text[: len(text) * case.prompt // (case.depth + case.prompt)]
        await _batch(client, [_fresh(rng, short, case) for _ in range(case.concurrency)], min(case.generate, 8))

    before = await read_counters(client)
    prompts = [[await next_prompt() for _ in range(case.concurrency)] for _ in range(repeats)]
    batches = [await _batch(client, together, case.generate) for together in prompts]
    return summarise(case, batches, before, await read_counters(client))


def _fresh(rng: random.Random, text: list[str], case: Case) -> list[Json]:
    """A prompt as long as any other from this text, but different from its first token on, so no cache helps."""
    body = rng.sample(text[:-1], len(text[:-1])) + text[-1:]
    request = rewrite_request(body) if case.rewrite else " ".join(body) + _TASK
    return [system(f"{rng.randrange(10**8, 10**9)} is this reader's number."), user(request)]


async def _batch(client: Client, prompts: list[list[Json]], tokens: int) -> list[Reply]:
    requests = [
        asyncio.create_task(client.chat(messages, max_tokens=tokens, ignore_eos=True, temperature=0))
        for messages in prompts
    ]
    try:
        replies = await asyncio.gather(*requests)
    finally:
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
    if not all(reply.prompt_tokens and reply.completion_tokens for reply in replies):
        raise no_usage(client)
    return replies


def summarise(case: Case, batches: list[list[Reply]], before: dict[str, float], after: dict[str, float]) -> Measurement:
    """`before` and `after` are the server's counters."""
    replies = [reply for batch in batches for reply in batch]
    drafted, accepted = count_drafts(replies, before, after)
    cached: float = sum(reply.cached_tokens for reply in replies)
    if case.warm and not cached:  # without --enable-prompt-tokens-details, vLLM tells only its counter
        cached = max(growth(before, after, "prefix_cache_hits_total"), 0)
    alone = replies if case.concurrency == 1 and not case.warm else []
    return Measurement(
        case=case,
        prompt_speed=Spread.of(_prompt_speed(case, batch) for batch in batches),
        generation_speed=Spread.of(reply.tokens_per_second for reply in replies),
        throughput=Spread.of(
            sum(reply.completion_tokens for reply in batch) / _span(batch, [reply.finished_at for reply in batch])
            for batch in batches
        ),
        server_prompt_speed=Spread.of(reply.timing("prompt_per_second") or None for reply in alone),
        server_generation_speed=Spread.of(_server_generation_speed(reply) for reply in replies),
        time_to_first_token=Percentiles.of([reply.time_to_first_token for reply in replies]),
        latency=Percentiles.of([reply.latency for reply in replies]),
        prompt_tokens=round(fmean(reply.prompt_tokens for reply in replies)),
        cached_tokens=round(cached / len(replies)),
        completion_tokens=round(fmean(reply.completion_tokens for reply in replies)),
        acceptance=accepted / drafted if drafted > 0 else None,
    )


def _prompt_speed(case: Case, batch: list[Reply]) -> float:
    """A cached token counts only in the warm figure."""
    tokens = sum(reply.prompt_tokens - (0 if case.warm else reply.cached_tokens) for reply in batch)
    return tokens / _span(batch, [reply.first_token_at for reply in batch])


def _span(batch: list[Reply], ends: list[float]) -> float:
    return max(ends) - min(reply.sent_at for reply in batch)


def _server_generation_speed(reply: Reply) -> float | None:
    """Older llama.cpp divides all tokens by a time that leaves the first out, so its own rate is not used."""
    steps, milliseconds = reply.timing("predicted_n") - 1, reply.timing("predicted_ms")
    return 1000 * steps / milliseconds if steps > 0 and milliseconds else None
