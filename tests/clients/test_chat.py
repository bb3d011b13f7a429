import json
import os
import pty
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.clients.chat import Chat
from qwenstack.clients.terminal_text import TerminalText
from qwenstack.errors import QwenstackError
from qwenstack.runtime.endpoint import Endpoint
from tests.measure.scripted_server import serve
from tests.rig.cli import QWENSTACK


def shown(pieces):
    text = TerminalText()
    return "".join(map(text.feed, pieces)) + text.finish()


def test_control_sequences_vanish_however_they_are_split():
    text = "a\x1b[31mb\x1b]0;title\x07c\x1b]52;c;eA==\x1b\\d\r\x08\x9b2J\te\né"
    assert shown([text]) == shown(text) == "abcd\te\né"


@given(st.lists(st.text("a[]0;\\\x1b\x07\x9b\r\x00\x7f\ud800\n")))
def test_no_control_character_gets_through(pieces):
    assert shown(pieces).replace("\n", "").isprintable()


def test_piped_input_is_one_question_and_stdout_only_the_answer(run):
    with serve() as server:
        result = run("chat", "--url", server.url, input="Sums.\nWhat is 2 + 3?\n")
    assert (result.returncode, result.stdout) == (0, "5\n")
    assert "I add them." in result.stderr
    assert "tokens/s" in result.stderr
    assert [chat["messages"] for chat in server.chats] == [[{"role": "user", "content": "Sums.\nWhat is 2 + 3?"}]]


def test_thinking_is_set_for_one_request(run):
    with serve(model="qwen3.8-27b") as server:
        options = (["--no-think"], ["--effort", "Low"], ["--effort", "high"])
        *_, refused = (run("chat", "--url", server.url, "-m", "What is 2 + 3?", *each) for each in options)
    direct, brief = server.chats
    assert (direct["chat_template_kwargs"], direct["temperature"]) == ({"enable_thinking": False}, 0.7)
    assert (brief["chat_template_kwargs"], "temperature" in brief) == ({"reasoning_effort": "low"}, False)
    assert (refused.returncode, "low, medium, xhigh" in refused.stderr) == (2, True)


def test_json(run):
    with serve() as server:
        answer = json.loads(run("chat", "--url", server.url, "-m", "What is 2 + 3?", "--json").stdout)
    assert (answer["content"], answer["reasoning"], answer["completion_tokens"]) == ("5", "I add them.", 4)


def test_without_a_terminal_or_a_question_nothing_prompts(run):
    result = run("chat")
    assert result.returncode == 2
    assert "nothing to ask" in result.stderr


def test_a_terminal_conversation_remembers_until_cleared():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"What is 2 + 3?\nAnd?\n/clear\nAgain\n/exit\n")
    with serve() as server:
        arguments = [*QWENSTACK, "chat", "--url", server.url, "--system", "Be brief."]
        result = subprocess.run(arguments, stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert (result.returncode, result.stdout) == (0, "5\nHello.\nHello.\n")
    assert [[message["content"] for message in chat["messages"]] for chat in server.chats] == [
        ["Be brief.", "What is 2 + 3?"],
        ["Be brief.", "What is 2 + 3?", "5", "And?"],
        ["Be brief.", "Again"],
    ]


def conversation_with(server, model=""):
    return Chat(Endpoint(server.url, model, None), system=None, max_tokens=None, timeout=120)


@pytest.mark.parametrize(
    ("status", "message", "words"),
    [
        (400, "This model's maximum context length is 2048 tokens. However, you requested", "Shorten the prompt"),
        (400, "request (9000 tokens) exceeds the available context size (4096 tokens)", "Shorten the prompt"),
        (404, "The model `qwen9` does not exist.", "Use one of: scripted"),
        (400, "model 'qwen9' not found", "Use one of: scripted"),
        (400, "temperature must be non-negative", "what it objects to"),
    ],
    ids=["too-long-vllm", "too-long-llamacpp", "model-vllm", "model-llamacpp", "other"],
)
def test_a_refusal_is_explained_without_blaming_the_url_or_the_log(status, message, words):
    with serve(refusal=(status, message)) as server, pytest.raises(QwenstackError) as caught:
        conversation_with(server, "qwen9").ask("Hello")
    assert words in str(caught.value)
    assert "diagnose" not in str(caught.value) and "Check that the URL" not in str(caught.value)


def test_a_conversation_that_outgrows_the_context_is_told_of_clear():
    with serve() as server:
        conversation = conversation_with(server)
        conversation.ask("Hello")
        server.refusal = (400, "the request exceeds the available context size")
        with pytest.raises(QwenstackError, match="/clear"):
            conversation.ask("And then?")


@pytest.mark.parametrize(("piped", "asked"), [("", "What is 2 + 3?"), ("Be brief.\n", "What is 2 + 3?\n\nBe brief.")])
def test_an_argument_is_the_question_and_piped_text_follows_it(run, piped, asked):
    with serve() as server:
        run("chat", "What is 2 + 3?", "--url", server.url, input=piped)
    assert [chat["messages"] for chat in server.chats] == [[{"role": "user", "content": asked}]]
