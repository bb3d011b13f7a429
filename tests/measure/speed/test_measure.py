import asyncio

import pytest

from qwenstack.errors import InputError
from qwenstack.facts.results import Case, Percentiles
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.reply import Reply
from qwenstack.measure.speed.measure import run_workload, summarise
from qwenstack.measure.speed.workload import Workload
from tests.measure.scripted_server import serve

SMALL = Workload(prompts=(512, 1024), depths=(2048, 99_999), concurrency=(3,), generate=30, repeats=2)
ONE_PROMPT = Workload(prompts=(4096,), depths=(), concurrency=(), generate=30, repeats=2)


def bench(server, workload=SMALL):
    async def measure_all():
        async with Client(server.url) as client:
            return await run_workload(client, workload, lambda _: None)

    return asyncio.run(measure_all())


@pytest.mark.parametrize("kind", [(), ("chat-only",)])
def test_cases_have_their_length_and_only_the_warm_one_meets_the_cache(kind):
    with serve(*kind) as server:
        speeds = bench(server)
    labels = [measurement.case.label for measurement in speeds.measurements]
    assert labels == ["pp512 tg30", "pp1024 tg30", "pp512 tg30 d2048", "pp512 tg30 x3", "pp1024 tg30 warm"]
    assert speeds.notes == ["pp512 tg30 d99999 was left out: the context is 16384."]
    for measurement in speeds.measurements:
        case = measurement.case
        assert 0 <= case.depth + case.prompt - measurement.prompt_tokens <= 4
        assert measurement.cached_tokens == (measurement.prompt_tokens if case.warm else 1)
        assert measurement.completion_tokens == 30  # sent as 10 chunks, half of them reasoning
        assert len(measurement.throughput.samples) == 2
        assert measurement.acceptance == (None if kind else 0.75)


def test_a_second_run_meets_no_prompt_of_the_first():
    workload = Workload(prompts=(512,), depths=(), concurrency=(), warm=False)
    with serve() as server:
        assert [bench(server, workload).measurements[0].cached_tokens for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("kind", [(), ("no-details",)])
@pytest.mark.parametrize(("context", "prompt", "cached"), [(16384, 8192, 4256), (5000, 4970, 2128)])
def test_a_warm_prompt_grows_until_it_fills_cache_blocks(kind, context, prompt, cached):
    with serve("large-blocks", *kind, context=context) as server:
        speeds = bench(server, ONE_PROMPT)
    cold, warm = speeds.measurements
    assert (cold.cached_tokens, warm.case.label, warm.cached_tokens) == (0, f"pp{prompt} tg30 warm", cached)
    [note] = speeds.notes
    assert f"pp{prompt} tg30 warm took its place. {cached} of its tokens" in note


@pytest.mark.parametrize(("fault", "context"), [("no-cache", 16384), ("large-blocks", 4200), ("large-blocks", None)])
def test_a_warm_case_that_cannot_hit_says_so(fault, context):
    with serve(fault, context=context) as server:
        speeds = bench(server, ONE_PROMPT)
    assert speeds.measurements[-1].case.label == "pp4096 tg30 warm"
    [note] = speeds.notes
    assert note.startswith("pp4096 tg30 warm: the server reported no cache hit")


def test_no_usage_means_no_figures():
    with serve("no-usage") as server, pytest.raises(ServerError, match="reports no token usage"):
        bench(server)


def test_a_truncated_prompt_is_noted_and_a_context_too_short_is_refused():
    with serve("truncate") as server:
        assert "pp512 tg30 d2048: the server read only 1000 prompt tokens." in bench(server).notes
    with serve(context=256) as server, pytest.raises(InputError, match="No case fits"):
        bench(server)


def test_the_arithmetic():
    def reply(first, finished):
        timings = {"predicted_n": 41, "predicted_ms": 2000, "draft_n": 10, "draft_n_accepted": 6}
        return Reply(0, first, finished, prompt_tokens=110, cached_tokens=10, completion_tokens=41, timings=timings)

    batches = [[reply(1, 3), reply(2, 4)], [reply(1, 3), reply(4, 8)]]
    measurement = summarise(Case(prompt=110, generate=41, concurrency=2), batches, {}, {})
    assert measurement.prompt_speed.samples == [100, 50]
    assert measurement.generation_speed.samples == [20, 20, 20, 10]
    assert (measurement.generation_speed.mean, measurement.generation_speed.deviation) == (17.5, 5)
    assert measurement.throughput.samples == [20.5, 10.25]
    assert measurement.server_generation_speed.mean == 20
    assert (measurement.time_to_first_token.p50, measurement.latency.p50) == (1.5, 3.5)
    assert measurement.acceptance == 0.6
    assert Percentiles.of([float(n) for n in range(101)]) == Percentiles(p50=50, p90=90, p99=99)
