import asyncio

import pytest

from qwenstack.errors import InputError
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.prose import user
from tests.measure.scripted_server import serve


def chat(url, key=None, timeout=120, **fields):
    async def ask():
        async with Client(url, "m", key, timeout) as client:
            return await client.chat([user("What is 20 + 22?")], **fields)

    return asyncio.run(ask())


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_read_under_either_name(field, stream):
    pieces = []
    with serve(reasoning_field=field) as server:
        reply = chat(server.url, stream=stream, on_text=lambda *piece: pieces.append(piece))
    assert (reply.reasoning, reply.content, reply.completion_tokens) == ("I add them.", "42", 4)
    assert pieces == [("I add them.", True), ("42", False)]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("hang", "server-timeout", "--timeout"),
        ("only-pings", "server-timeout", "gave no answer"),
        ("garbage", "server-garbage", "It works!"),
        ("loading", "server-refused", "still be loading"),
        ("cut-stream", "stream-cut", "cut off"),
        ("drop-connection", "stream-cut", "cut off"),
        ("error-event", "server-error", "CUDA out of memory"),
    ],
)
def test_each_failure_has_its_message(fault, code, words):
    with serve(fault) as server, pytest.raises(ServerError) as caught:
        chat(server.url, timeout=0.3 if code == "server-timeout" else 120)
    assert caught.value.findings[0].code == code
    assert words in str(caught.value)
    assert "\x1b" not in str(caught.value)


def test_a_server_that_is_away(free_port):
    with pytest.raises(ServerError, match="Cannot connect"):
        chat(f"127.0.0.1:{free_port}")


def test_the_key_is_sent_and_never_shown():
    with serve(key="right-key") as server:
        assert chat(server.url, "right-key\n").content == "42"
        with pytest.raises(ServerError, match="wants an API key"):
            chat(server.url)
        with pytest.raises(ServerError, match="refused the API key") as caught:
            chat(server.url, "wrong-key")
    assert "wrong-key" not in str(caught.value)
    with pytest.raises(InputError, match="no HTTP header"):
        chat(server.url, "two\nlines")


def test_loopback_ignores_proxy_variables(monkeypatch, free_port):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port}")
    monkeypatch.setenv("no_proxy", "")
    with serve() as server:
        assert chat(server.url).content == "42"
