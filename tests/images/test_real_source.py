"""Compiles real llama.cpp with our Dockerfile: about 15 minutes on two cores the first time.

LLAMA_CPP_SOURCE names a source tree; without it the pinned commit is cloned.
"""

import os

import openai
import pytest

pytestmark = [pytest.mark.optin, pytest.mark.timeout(3600)]


def test_the_cpu_image_serves_a_chat(run, engine, base_image, tag, small_model, stack_name, free_port):
    source = ["--source", os.environ["LLAMA_CPP_SOURCE"]] if "LLAMA_CPP_SOURCE" in os.environ else []
    built = run("build", "cpu", *source, "--base-image", base_image, "--tag", tag, timeout=3500)
    assert built.returncode == 0, built.stderr

    script = "./llama-cli --version && ./llama-bench --help && ldd ./llama-server && bash -c 'curl --version'"
    assert b"libssl" in engine.containers.run(tag, ["-ec", script], entrypoint="sh", remove=True)

    settings = [f"image={tag}", "engine_version=b12651", f"model={small_model}", f"port={free_port}"]
    started = run("up", "cpu-demo", "--name", stack_name, *(f"--set={setting}" for setting in settings))
    assert started.returncode == 0, started.stderr
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{free_port}/v1", api_key=run("key", stack_name).stdout.strip())
    question = [{"role": "user", "content": "What is the capital of France?"}]
    reply = client.chat.completions.create(model="any", messages=question, temperature=0, max_tokens=20)
    assert "Paris" in reply.choices[0].message.content
    assert run("down", stack_name).returncode == 0
