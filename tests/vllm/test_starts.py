"""Real vLLM started by plain Compose, and real vLLM that crashes."""

import json
import subprocess

import openai
import pytest

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(600, func_only=True)]


def state(run, name):
    return json.loads(run("status", name, "--json").stdout)["stacks"][0]["state"]


def test_plain_compose_serves_the_rendered_file_and_up_adopts_it(run, engine, recipe_file, stack_name, free_port):
    recipe = recipe_file(stack_name, port=free_port, health={"interval": 5}, repair_template=False)
    file = recipe.with_name("compose.yml")
    run("render", recipe, "-o", file, check=True)
    subprocess.run(["docker", "compose", "-f", file, "up", "--detach", "--wait"], check=True)
    key = run("key", stack_name, check=True).stdout.strip()
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{free_port}/v1", api_key=key, max_retries=0)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    answer = client.chat.completions.create(model="small", messages=question, temperature=0, max_tokens=12)
    assert "Paris" in answer.choices[0].message.content
    assert state(run, stack_name) == "ready"

    run("up", recipe, check=True)
    assert run("key", stack_name).stdout.strip() == key
    subprocess.run(["docker", "compose", "-f", file, "stop"], check=True)
    assert state(run, stack_name) == "stopped"
    run("down", stack_name, check=True)
    assert engine.containers.list(all=True, filters={"name": stack_name}) == []


def test_a_crash_at_the_start_is_diagnosed(run, recipe_file, stack_name):
    result = run("up", recipe_file(stack_name, context=10_000))  # the model has 8,192
    assert (result.returncode, "The engine ended" in result.stderr) == (1, True), result.stderr
    cause = json.loads(run("diagnose", stack_name, "--json").stdout)["findings"][0]
    assert (cause["severity"], "8192" in cause["evidence"], cause["cause"] in result.stderr) == ("error", True, True)
    assert state(run, stack_name) == "failed"


def test_a_crash_at_the_first_request_gets_its_cause(run, recipe_file, stack_name):
    # vLLM compiles its sampler on first use, even in eager mode.
    result = run("up", recipe_file(stack_name), "--set=env.TORCH_COMPILE_DISABLE=0", "--set=env.CXX=/no/compiler")
    assert (result.returncode, "s] checking" in result.stderr) == (1, True), result.stderr
    assert "No working C++ compiler" in result.stderr
    assert state(run, stack_name) == "failed"


def test_up_serves_a_hub_id_that_has_no_recipe(run, vllm_image, stack_name, free_port):
    settings = [f"--set=image={vllm_image}", f"--set=port={free_port}", "--set=container.gpus=none"]
    run("up", "HuggingFaceTB/SmolLM2-135M-Instruct", "--name", stack_name, *settings, check=True)
    assert "Paris" in run("chat", stack_name, "What is the capital of France?").stdout
