"""One stack of real vLLM behind the proxy, with monitoring and a key. The tests share it, and the last one ends it."""

import json
import math
import os
from types import SimpleNamespace

import anthropic
import openai
import pytest
import requests

from qwenstack.engines import engine_named
from tests.rig.addons import addon_images, eventually, query
from tests.rig.daemon import unique_stack
from tests.rig.ports import unused_port

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(600, func_only=True)]

KEY = "planted-key-1"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def stack(run, engine, base_image, recipe_file):
    port, prometheus = unused_port(), unused_port()
    # Each test has a home of its own, but these must all see what `up` stored.
    env = {name: value for name, value in os.environ.items() if name.startswith("XDG_")}
    env |= {"QWENSTACK_PROMETHEUS_PORT": str(prometheus), "QWENSTACK_GRAFANA_PORT": str(unused_port())}
    with unique_stack(engine) as name:
        recipe = recipe_file(name, port=port, addon_images=addon_images(engine, base_image))
        started = run("up", recipe, "--with", "proxy,monitoring", env=env | {"QWENSTACK_API_KEY": KEY})
        assert started.returncode == 0, started.stderr
        yield SimpleNamespace(
            name=name,
            started=started,
            url=f"http://127.0.0.1:{port}",
            openai=openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY, max_retries=0),
            prometheus=f"http://127.0.0.1:{prometheus}/api/v1",
            run=lambda command, *options, **more: run(command, name, *options, env=env, **more),
        )


def test_up_names_its_phases_and_no_download(stack):
    assert stack.started.stdout.startswith(f"url:   {stack.url}/v1\nmodel: small\n")
    assert "s] loading" in stack.started.stderr and "s] ready" in stack.started.stderr
    assert "download" not in stack.started.stderr
    (warning,) = [line for line in stack.started.stderr.splitlines() if line.startswith("warning") and "tools" in line]
    assert "the chat template silently leaves out the tools" in warning  # the small model has none
    assert all("chat template" in line for line in stack.started.stderr.splitlines() if line.startswith("warning"))


def test_status_and_a_clean_diagnosis(stack):
    (status,) = json.loads(stack.run("status", "--json").stdout)["stacks"]
    assert [status[key] for key in ("state", "engine", "context", "has_api_key")] == ["ready", "vllm", 2048, True]
    diagnosed = stack.run("diagnose")
    assert "error:" not in diagnosed.stdout + diagnosed.stderr
    assert "does not know this failure" not in diagnosed.stdout + diagnosed.stderr
    log = stack.run("logs").stdout
    assert "Application startup complete" in log and KEY not in log


def test_the_openai_client_gets_answers(stack):
    asked = {"model": "small", "temperature": 0}
    whole = stack.openai.chat.completions.create(**asked, messages=QUESTION, max_tokens=12)
    assert "Paris" in whole.choices[0].message.content
    chunks = stack.openai.chat.completions.create(**asked, messages=QUESTION, max_tokens=12, stream=True)
    assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert "Paris" in stack.openai.responses.create(**asked, input=QUESTION, max_output_tokens=16).output_text


def test_the_anthropic_client_gets_answers(stack):
    client = anthropic.Anthropic(base_url=stack.url, auth_token=KEY, max_retries=0)
    asked = {"model": "small", "messages": QUESTION, "max_tokens": 12, "extra_body": {"temperature": 0}}
    assert "Paris" in client.messages.create(**asked).content[0].text
    with client.messages.stream(**asked) as stream:
        assert "Paris" in "".join(stream.text_stream)


def test_the_proxy_lets_only_what_the_key_guards_through(stack):
    def status(path):
        return requests.post(stack.url + path, json={"messages": QUESTION}, timeout=60).status_code

    assert [status(path) for path in ("/v1/chat/completions", "/v1/messages", "/v1/responses")] == [401] * 3
    assert [status(path) for path in ("/tokenize", "/invocations")] == [401, 404]


def test_chat_answers(stack):
    result = stack.run("chat", "-m", "Say hello.", "--max-tokens", "8", "--json")
    answer = json.loads(result.stdout)
    assert answer["content"] and 0 < answer["completion_tokens"] <= 8


def test_chat_explains_a_prompt_that_is_too_long(stack):
    result = stack.run("chat", input="word " * 3000)
    assert (result.returncode, "Shorten the prompt" in result.stderr, "2048" in result.stderr) == (1, True, True)


@pytest.mark.parametrize("command", [["chat", "-m", "Hello"], ["check"], ["bench"]], ids=lambda command: command[0])
def test_an_unknown_model_gets_the_served_names(stack, command):
    result = stack.run(*command, "--model", "gpt-4o")
    assert (result.returncode, "Use one of: small" in result.stderr) == (2, True), result.stderr


def test_check_passes_what_the_model_can_do(stack):
    result = stack.run("check", "--only", "chat,stream", "--quick", "--json")
    assert [check["status"] for check in json.loads(result.stdout)["checks"]] == ["pass", "pass"], result.stdout


def test_bench_sees_cached_tokens_only_in_its_warm_case(stack):
    result = stack.run("bench", "--prompt", "300", "--generate", "4", "--repeats", "1", "--concurrency", "1", "--json")
    fresh, warm = json.loads(result.stdout)["speeds"]["measurements"]
    assert 250 <= fresh["prompt_tokens"] <= 300 and fresh["completion_tokens"] == 4
    assert fresh["cached_tokens"] == 0 and warm["cached_tokens"] >= warm["prompt_tokens"] / 2


def test_prometheus_has_a_number_for_every_panel(stack):
    def is_number(expression):
        return any(math.isfinite(float(series["value"][1])) for series in query(stack, expression))

    # A rate needs requests between two scrapes, and the small model has no head that drafts tokens.
    waiting = {
        text
        for panel in engine_named("vllm").vitals.panels
        for text in panel.queries.values()
        if "spec_decode" not in text
    }

    def ask_and_look():
        stack.openai.chat.completions.create(model="small", messages=QUESTION, max_tokens=3)
        waiting.difference_update([text for text in waiting if is_number(text)])
        return not waiting

    eventually(ask_and_look)
    assert eventually(lambda: query(stack, "vllm:generation_tokens_total > 0"))


def test_down_leaves_nothing(stack, engine):
    assert stack.run("down").returncode == 0
    assert engine.containers.list(all=True, filters={"name": stack.name}) == []
    assert engine.networks.list(names=[f"qwenstack-{stack.name}"]) == []
