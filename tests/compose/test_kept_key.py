"""Real llama.cpp under plain Compose, with nothing exported."""

import json
import os
import shlex
import subprocess

import requests

from qwenstack import load_recipe, render
from tests.rig.strangers import answered_without_key

ROUTES = """
    /health /metrics /props /slots /slots/0 /lora-adapters /models /v1/models /models/load /models/unload /api/tags
    /api/show /api/chat /completion /completions /v1/completions /chat/completions /v1/chat/completions /responses
    /v1/responses /v1/messages /v1/messages/count_tokens /v1/audio/transcriptions /infill /embedding /embeddings
    /v1/embeddings /rerank /v1/rerank /tokenize /detokenize /apply-template /tools /cors-proxy
"""


def test_the_stack_makes_a_key_keeps_it_and_retires_it_for_an_exported_one(
    run, engine, stack_name, free_port, demo_settings
):
    settings = [*demo_settings, f"port={free_port}", "context=512", "threads=1", "health.interval=1"]
    text, url = render(load_recipe("cpu-demo", settings, name=stack_name)), f"http://127.0.0.1:{free_port}"

    def compose(*words, **variables):
        command = ["docker", "compose", "-f", "-", *words]
        done = subprocess.run(command, input=text, text=True, capture_output=True, env=os.environ | variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def is_served(key):
        return requests.get(f"{url}/props", headers={"Authorization": f"Bearer {key}"}, timeout=30).ok

    compose("up", "--wait")
    log = compose("logs")
    command = log.partition("To print the API key: ")[2].splitlines()[0]
    key = subprocess.check_output(shlex.split(command), text=True, stdin=subprocess.DEVNULL).strip()
    assert key.startswith("sk-qwenstack-") and is_served(key)
    # This old build names its model to anybody. Newer ones do not.
    assert answered_without_key(url, ROUTES.split(), "cpu-demo") == {"/health", "/models", "/v1/models"}
    container = engine.containers.get(f"qwenstack-{stack_name}-engine-1")
    assert key not in log + json.dumps([container.attrs, container.top(ps_args="axww")])

    assert run("key", stack_name, check=True).stdout.strip() == key

    compose("down")
    compose("up", "--wait")
    assert is_served(key)
    compose("up", "--wait", QWENSTACK_API_KEY="my-own")
    assert (is_served("my-own"), is_served(key)) == (True, False)
