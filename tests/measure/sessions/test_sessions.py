"""bench --agent and check --soak, against a scripted server with the faults that a real one cannot be made to show."""

import csv
import io
import json
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from qwenstack import bench, check, load_recipe
from qwenstack.errors import InputError
from qwenstack.facts.host import MIB
from qwenstack.facts.sessions import Turn
from qwenstack.loading import with_changes
from qwenstack.measure.client import Client
from qwenstack.measure.reply import Reply
from qwenstack.measure.sessions.agent_bench import judged
from qwenstack.measure.sessions.faults import answer_fault, is_looping
from qwenstack.measure.sessions.soak import Observed
from qwenstack.measure.sessions.verdicts import verdicts
from qwenstack.state.runs import Run
from tests.measure.scripted_server import serve


def calling(name="read_file", arguments='{"path": "next.txt"}'):
    call = {"id": "call_7", "function": {"name": name, "arguments": arguments}}
    return {"content": "This file tells of people who move things about.", "tool_calls": [call]}


@contextmanager
def agent_server(*faults, late=None, **settings):
    """From its third turn on, each session gets the answer that `late` makes."""
    with serve(*faults, **settings) as server:
        usual = server._answer

        def answer(body, question):
            if "tools" not in body:
                return usual(body, question)
            return late(server) if late and len(body["messages"]) > 4 else calling()

        server._answer = answer
        yield server


def outcomes(results):
    return {result.name: result.finding.code if result.finding else result.status for result in results}


@pytest.mark.parametrize("faults", [(), ("no-details",), ("large-blocks",), ("chat-only",)])
def test_a_session_grows_to_the_depth_and_sends_back_the_models_own_turns(faults):
    with agent_server(*faults, context=32768) as server:
        session = bench(server.url, agent=True, depth="full").session
    assert (session.cache, session.cure, len(session.turns)) == ("works", "", 12)
    assert 31_500 < session.turns[-1].prompt_tokens <= 32768 - 128
    sent = [chat["messages"] for chat in server.chats if "tools" in chat]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert sent[1][2]["tool_calls"][0]["id"] == sent[1][3]["tool_call_id"] == "call_7"


def turns(cached, wait=lambda tokens: tokens / 1000):
    return [
        Turn(number=n, prompt_tokens=n * 1000, cached_tokens=cached(n), completion_tokens=9, wait=wait(n * 1000))
        for n in range(1, 9)
    ]


@pytest.mark.parametrize(
    ("name", "changes", "cure"),
    [
        ("cpu-demo", {"flags": {"cache-prompt": False}}, "off: --set flags.cache-prompt=true."),
        ("cpu-demo", {}, "checkpoint-min-step"),
        ("datacenter-80gb", {"prefix_caching": False, "speculative_tokens": 0}, "off: --set prefix_caching=true."),
        ("datacenter-80gb", {"prefix_caching": False, "speculative_tokens": 2}, "true --set speculative_tokens=0"),
    ],
)
def test_the_cure_follows_from_the_recipe(name, changes, cure):
    recipe = with_changes(load_recipe(name), changes)
    session = judged(turns(lambda _: 3), recipe.engine, recipe)
    assert (session.cache, cure in session.cure) == ("unused", True), session.cure


def test_a_partial_cache_and_one_that_the_server_does_not_report():
    assert judged(turns(lambda n: 1500 * (n > 2)), None, None).cache == "misses"
    assert judged(turns(lambda _: 0), None, None).cache == "unused"
    assert judged(turns(lambda _: 0, wait=lambda _: 1.0), None, None).cache == "unreported"
    assert judged(turns(lambda _: 0)[:1], None, None).cache is None


def dying(server):
    server.faults.add("drop-connection")
    return calling()


def freezing(server):
    server.faults.add("hang")
    return calling()


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        (lambda _: {"content": " "}, {"soak-answers": "empty-answer"}),
        (lambda _: {"reasoning": "I am done."}, {"soak-answers": "empty-answer"}),
        (lambda _: {"reasoning": "So: <tool_call>{}"}, {"soak-tools": "broken-tool-call"}),
        (lambda _: {"content": "<tool_call><function=read_file>"}, {"soak-tools": "broken-tool-call"}),
        (lambda _: calling(arguments='{"path": "a'), {"soak-tools": "broken-tool-call"}),
        (lambda _: calling(arguments="{}"), {"soak-tools": "broken-tool-call"}),
        (lambda _: calling(name="read_fil"), {"soak-tools": "broken-tool-call"}),
    ],
)
def test_a_soak_fails_on_a_bad_late_answer(late, expected):
    with agent_server(late=late, context=2048) as server:
        found = outcomes(check(server.url, soak=0.5).checks)
    judged_here = {"soak-server": "pass", "soak-answers": "pass", "soak-tools": "pass"} | expected
    assert {name: found[name] for name in judged_here} == judged_here


def test_a_soak_notices_a_server_that_cuts_the_session():
    with agent_server("truncate", context=None) as server:
        assert outcomes(check(server.url, soak=2).checks)["soak-reach"] == "prompt-truncated"


@pytest.mark.parametrize(("late", "code"), [(dying, "stream-cut"), (freezing, "server-timeout")])
def test_a_soak_ends_at_once_with_its_server(late, code):
    with agent_server(late=late) as server:
        run = check(server.url, soak=3600, timeout=0.5)
    assert (outcomes(run.checks)["soak-server"], len(run.session.turns) >= 2) == (code, True)


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("Well. " + "!" * 200, True),
        ("Start. " + "Wait, let me check that again. " * 8 + "Wait, le", True),
        ("".join(f"Step {n} follows from the one before. " for n in range(9)) * 4, True),
        ("".join(f"| row {n} | 0 | 0 |\n" for n in range(90)), False),
        ("A title\n" + "=" * 80, False),
    ],
)
def test_loops(text, loops):
    assert is_looping(text) == loops
    fault = answer_fault(Reply(0, reasoning=text, finish_reason="length"))
    assert (fault and fault.code) == ("looping-answer" if loops else None)


@pytest.mark.parametrize(
    ("after", "grown", "expected"),
    [
        ([60, 98], (100, 8000), ("pass", "pass")),
        ([70, 80], (0, 0), ("slowdown", "pass")),
        ([100], (400, 0), ("pass", "memory-growth")),
        ([100], (0, 9500), ("pass", "memory-growth")),
    ],
)
def test_speed_and_memory(after, grown, expected):
    """The first rounds may take any amount, and the engine's prompt cache may fill."""
    memory = [(0, 0), (9000 * MIB, 9000 * MIB), tuple((9000 + mib) * MIB for mib in grown)]
    seen = Observed(4096, 4096, 2, speed_before=[50, 100, 101], speed_after=after, memory=memory)
    recipe = with_changes(load_recipe("cpu-demo"), {"prompt_cache_mib": 8192})
    found = outcomes(verdicts(seen, Client("http://localhost:1"), recipe))
    assert (found["soak-speed"], found["soak-memory"]) == expected


def test_both_are_shown_stored_and_reported(run, tmp_path):
    with agent_server("no-cache", context=4096) as server:
        benched = run("bench", "--agent", "--url", server.url, check=True)
    assert "wait s" in benched.stdout and " 0% " in benched.stdout
    with agent_server(context=4096) as server:
        soaked = json.loads(run("check", "--soak", "2s", "--url", server.url, "--json").stdout)
    passed = {result["name"] for result in soaked["checks"] if result["status"] == "pass"}
    assert passed >= {"soak-server", "soak-reach", "soak-answers", "soak-tools"}
    assert {turn["concurrency"] for turn in soaked["session"]["turns"]} == {1, 2}

    assert "at once" in run("report", "last").stdout
    rows = list(csv.DictReader(io.StringIO(run("report", "--csv", "--html", tmp_path / "runs.html").stdout)))
    assert {row["kind"] for row in rows if row["item"] == "turn 2" and float(row["wait"]) > 0} == {"bench", "check"}
    assert "wait against depth" in (tmp_path / "runs.html").read_text()


def test_a_stored_session_opens_whole():
    """The sample holds made-up values, and must never change."""
    stored = json.loads(Path(__file__).with_name("stored_run.json").read_text())
    assert Run.model_validate(stored).to_json()["session"] == stored["session"]


@pytest.mark.parametrize(
    ("call", "options", "words"),
    [
        (bench, {"agent": True, "repeats": 2}, "do not apply"),
        (bench, {"agent": True, "depth": ["2k,4k"]}, "one length"),
        (bench, {"agent": True, "depth": "8k"}, "more than the server's context"),
        (bench, {"agent": True, "depth": 100}, "cannot be"),
        (bench, {"agent": True, "generate": 4000}, "no room"),
        (check, {"soak": 0}, "A soak lasts"),
        (check, {"soak": 60, "quick": True}, "do not apply"),
    ],
)
def test_bad_options(call, options, words):
    with agent_server(context=4096) as server, pytest.raises(InputError, match=words):
        call(server.url, **options)
