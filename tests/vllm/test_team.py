"""Real vLLM behind the proxy."""

import json
import re

import pytest
import requests

from tests.rig.addons import addon_images

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(900, func_only=True)]


def test_people_share_no_cache_and_usage_agrees(run, engine, base_image, recipe_file, stack_name, free_port):
    more = {"addons": ["proxy"], "addon_images": addon_images(engine, base_image), "require_api_key": True}
    run("up", recipe_file(stack_name, port=free_port, **more), check=True)
    owner, ann, bob = (
        run("key", stack_name, *add, check=True).stdout.strip() for add in ([], ["--add=a"], ["--add=b"])
    )
    question = {"model": "small", "messages": [{"role": "user", "content": "one two " * 100}], "max_tokens": 3}

    def ask(key, path, **changes):
        headers = {"Authorization": f"Bearer {key}"}
        return requests.post(
            f"http://127.0.0.1:{free_port}{path}", json=question | changes, headers=headers, timeout=300
        )

    def cached(key):
        return (ask(key, "/v1/chat/completions").json()["usage"]["prompt_tokens_details"] or {}).get("cached_tokens", 0)

    assert [cached(key) > 0 for key in (ann, ann, bob)] == [False, True, False]
    assert not ask(owner, "/v1/messages").json()["usage"].get("cache_read_input_tokens")
    assert '"usage":{' not in ask(bob, "/v1/chat/completions", stream=True).text
    assert "message_stop" in ask(bob, "/v1/messages", stream=True).text
    assert "response.completed" in ask(bob, "/v1/responses", stream=True, input="Hi", max_output_tokens=3).text

    rows = json.loads(run("usage", stack_name, "--json").stdout)["usage"]
    metrics = requests.get(f"http://127.0.0.1:{free_port}/metrics", headers={"Authorization": f"Bearer {owner}"}).text
    for measure, counter in {"prompt_tokens": "prompt", "generated_tokens": "generation"}.items():
        counted = float(re.search(rf"(?m)^vllm:{counter}_tokens_total\S* (\S+)", metrics)[1])
        assert sum(row[measure] for row in rows) == counted
