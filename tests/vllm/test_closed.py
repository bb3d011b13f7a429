"""Real vLLM asks for the key on every route, under `up` and under plain Compose with nothing exported."""

import subprocess

import pytest
import requests

from tests.rig.strangers import answered_without_key

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(900, func_only=True)]


@pytest.mark.parametrize("starter", ["up", "compose"])
def test_only_health_answers_without_the_key(run, recipe_file, stack_name, free_port, tmp_path, starter):
    recipe, url = recipe_file(stack_name, port=free_port, health={"interval": 2}), f"http://127.0.0.1:{free_port}"
    if starter == "up":
        run("up", recipe, check=True)
    else:
        run("render", recipe, "-o", tmp_path / "compose.yml", check=True)
        subprocess.run(["docker", "compose", "up", "--wait"], cwd=tmp_path, check=True)
    headers = {"Authorization": "Bearer " + run("key", stack_name, check=True).stdout.strip()}
    routes = {*requests.get(f"{url}/openapi.json", headers=headers, timeout=60).json()["paths"], "/docs", "/metrics"}
    assert "/invocations" in routes
    assert answered_without_key(url, routes, "small") == {"/health"}
    assert requests.options(f"{url}/metrics", timeout=60).status_code == 401
    question = {"model": "small", "prompt": "Hi", "max_tokens": 1}
    assert requests.post(f"{url}/invocations", json=question, headers=headers, timeout=120).ok
