import asyncio

import pytest

from qwenstack.engines.advice import worded
from qwenstack.errors import InputError
from qwenstack.facts.families import family_of
from qwenstack.measure.checks.exam import WrongAnswer
from qwenstack.measure.checks.suite import CHECKS, CheckOptions, run_checks, select
from qwenstack.measure.checks.tools import expect_call
from qwenstack.measure.client import Client
from qwenstack.measure.reply import ToolCall
from tests.measure.scripted_server import serve


def check(server, timeout=120, **options):
    async def all_checks():
        async with Client(server.url, timeout=timeout) as client:
            return await run_checks(client, CheckOptions(**options), lambda _: None)

    return {result.name: result for result in asyncio.run(all_checks())}


def named(results, status):
    return {name for name, result in results.items() if result.status == status}


@pytest.mark.parametrize("habit", [(), ("long-thoughts",)])
def test_a_server_that_is_right_passes_everything(habit):
    with serve(*habit) as server:
        results = check(server, recall=4096)
    assert named(results, "pass") == set(CHECKS) - {"image"}
    assert results["extraction"].detail.startswith("3 x 12 records")


@pytest.mark.parametrize(
    ("fault", "failing", "shown"),
    [
        ("wrong-chat", {"chat", "stream"}, "Lyon"),
        ("leak-reasoning", {"reasoning"}, "I add them.</think>"),
        ("days-as-text", {"tool-call"}, '"days": "'),
        ("corrupt-cache", {"conversation"}, "speculative_tokens=0"),
        ("forget", {"conversation"}, "should have given the receipt code"),
        ("strict-roles", {"codex"}, "Unexpected message role"),
        ("wrong-field", {"extraction"}, "record 7 quantity"),
        ("lose-record", {"extraction"}, "not a JSON array of 12"),
        ("truncate", {"recall"}, "silently truncated the prompt: it read 1000 of"),
        ("truncate-and-lie", {"recall"}, "at 0%"),
        ("cut-stream", set(CHECKS) - {"chat"}, "cut off"),
    ],
)
def test_each_fault_fails_its_own_checks_and_is_shown(fault, failing, shown):
    with serve(fault) as server:
        results = check(server, recall=4096)
    assert named(results, "fail") == failing
    assert all(shown in str(results[name].finding) for name in failing)


def test_an_agent_that_needs_a_setting_passes_and_is_told_which():
    with serve("strict-roles") as server:
        result = check(server, names=["claude-code"])["claude-code"]
    assert (result.status, "only with CLAUDE_CODE_MODEL_CAPABILITIES" in result.detail) == ("pass", True)


def test_a_bare_chat_server_is_sized_from_usage_and_truncation_still_shows():
    with serve("chat-only") as server:
        results = check(server, recall="full")
    assert (named(results, "skip"), named(results, "fail")) == ({"claude-code", "codex", "drafts", "image"}, set())
    assert 15_500 < server.chats[-1]["usage"]["prompt_tokens"] < 16_384
    with serve("chat-only", "truncate") as server:
        assert check(server, names=["recall"])["recall"].finding.code == "prompt-truncated"


def test_full_recall_fills_the_context_and_spreads_its_markers():
    with serve(context=131_072) as server:
        assert check(server, names=["recall"], recall="full")["recall"].status == "pass"
    request = server.chats[-1]
    assert 131_000 < request["usage"]["prompt_tokens"] + request["max_tokens"] <= 131_072
    words = request["messages"][0]["content"].split()
    places = [index / len(words) for index in range(len(words) - 1) if words[index : index + 2] == ["vault", "is"]]
    assert places == pytest.approx([sixth / 6 for sixth in range(7)], abs=0.01)


def test_the_conversation_keeps_a_prefix_longer_than_two_cache_blocks():
    with serve() as server:
        result = check(server, names=["conversation"])["conversation"]
    assert result.detail.startswith("19 turns with 14 tools")
    assert all(chat["usage"]["prompt_tokens_details"]["cached_tokens"] > 4300 for chat in server.chats[1:])


def test_a_short_context_skips_what_cannot_fit():
    with serve(context=1024) as server:
        results = check(server)
    assert (named(results, "skip"), named(results, "fail")) == (
        {"drafts", "image", "conversation", "claude-code", "codex", "extraction"},
        set(),
    )


def test_a_server_that_hangs_is_waited_for_once():
    with serve("hang-in-chat") as server:
        results = check(server, timeout=2)
    assert (named(results, "fail"), named(results, "pass")) == ({"chat"}, set())


@pytest.mark.parametrize(
    ("context", "recall", "words"),
    [(4096, 8192, "more than the server's context"), (None, "full", "does not tell"), (4096, 10, "too short")],
)
def test_an_impossible_recall_is_refused_before_any_check(context, recall, words):
    with serve(context=context) as server, pytest.raises(InputError, match=words):
        check(server, recall=recall)
    assert server.chats == []


def test_selection():
    assert select(["recall", "chat", "codex"], ["codex"]) == ["chat", "recall"]
    with pytest.raises(InputError, match="Choose from: chat"):
        select([], ["tools"])
    with pytest.raises(InputError, match="No check is left"):
        select(["chat"], ["chat"])


def test_a_missing_tool_parser_is_not_blamed_on_the_chat_template():
    message = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    with serve(refusal=(400, message)) as server:
        results = check(server, names=["tool-call", "claude-code", "codex"])
    assert ["--tool-call-parser" in result.finding.fix for result in results.values()] == [True] * 3


def test_each_result_is_told_before_the_next_check_asks():
    told = []

    async def two_checks(server):
        async with Client(server.url) as client:
            options = CheckOptions(["chat", "stream"])
            await run_checks(client, options, print, lambda result: told.append((result.name, len(server.chats))))

    with serve() as server:
        asyncio.run(two_checks(server))
    assert told == [("chat", 1), ("stream", 2)]


@pytest.mark.parametrize(
    ("calls", "text", "engine", "advised", "not_advised"),
    [
        ([], "<tool_call>{}", "vllm", "--tool-call-parser qwen3_coder", "--jinja"),
        ([], "<function=f>", "llamacpp", "--jinja", "--tool-call-parser"),
        ([], "It is sunny.", "llamacpp", "trained for tools", "--jinja"),
        ([ToolCall("", "g", "{}")], "", "llamacpp", "--cache-type-k f16", "--jinja"),
        ([ToolCall("", "g", "{}")], "", "vllm", "--kv-cache-dtype auto", "--cache-type-k"),
    ],
)
def test_advice_fits_the_failure_and_the_engine(calls, text, engine, advised, not_advised):
    with pytest.raises(WrongAnswer) as wrong:
        expect_call(calls, text, "f", {})
    fix = worded(wrong.value.findings[0].fix, engine, family_of("Qwen3.6-27B"))
    assert advised in fix and not_advised not in fix


@pytest.mark.parametrize(("habit", "status"), [("stale-drafts", "fail"), ("rounding", "pass"), ("no-cache", "skip")])
def test_a_cached_answer_may_differ_from_the_cold_one_only_by_a_tie(habit, status):
    with serve(habit) as server:
        assert check(server, names=["drafts"])["drafts"].status == status


@pytest.mark.parametrize(("habit", "why"), [("bad-drafts", "accepted none"), ("only-the-template", "too little")])
def test_drafts_that_were_not_put_to_the_test_do_not_pass(habit, why):
    with serve(habit) as server:
        result = check(server, names=["drafts"])["drafts"]
    assert (result.status, why in result.detail) == ("skip", True)


@pytest.mark.parametrize(("context", "conversations"), [(2048, 1), (16_384, 1), (32_768, 3)])
def test_drafts_are_tried_in_as_many_conversations_as_the_context_holds(context, conversations):
    with serve(context=context) as server:
        assert check(server, names=["drafts"])["drafts"].status == "pass"
    cold = [chat for chat in server.chats if "cache_salt" in chat]
    assert (len(cold), len({chat["messages"][0]["content"] for chat in cold})) == (3, conversations)
    assert sum(chat["usage"]["prompt_tokens"] for chat in cold[-conversations:]) < context


@pytest.mark.parametrize(
    ("fault", "status"), [("refuse-images", "skip"), ("die-at-image", "fail"), ("hang-at-image", "fail")]
)
def test_only_a_refusal_means_that_a_server_takes_no_images(fault, status):
    with serve(fault) as server:
        assert check(server, timeout=5, names=["image"])["image"].status == status
