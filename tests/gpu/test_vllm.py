"""vLLM on the shape checkpoint: its image, `up gb10-fp8`, plain Compose on stacks/gb10.yml, and the other recipes."""

import json
import re
import secrets
import subprocess
import time
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from qwenstack import load_recipe
from tests.gpu import card
from tests.gpu.checkpoint import store_checkpoint
from tests.gpu.images import BUILD_SECONDS, published
from tests.gpu.load import Server
from tests.gpu.recipes import single_card_recipes

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(BUILD_SECONDS)]

SPARK_FILE = Path(__file__).parents[2] / "stacks" / "gb10.yml"
RANDOM_WEIGHTS = ["--load-format", "dummy"]
# The Spark's recipe takes 71% of the card, and its model alone 35 GiB.
CARD_FOR_THE_SPARKS_RECIPE = 80
WORKING_MEMORY_DOUBT_GIB = 2  # as `fit` states it


def test_vllm_gb10_is_built_and_takes_the_recipe(run, engine, or_skip, figures):
    base, tag = or_skip(published, load_recipe("gb10-fp8").image), f"qwenstack-test-{secrets.token_hex(4)}:image"
    done = run("build", "vllm-gb10", "--base-image", base, "--tag", tag, timeout=BUILD_SECONDS)
    assert done.returncode == 0, done.stderr
    try:
        found = json.loads(run("verify", tag, "--recipe", "gb10-fp8", "--json").stdout)
    finally:
        engine.images.remove(tag)
    figures(**found)
    assert found["findings"] == [] and found["architectures"] and not found["version"].endswith("?")


def test_gb10_fp8_under_up_and_then_under_plain_compose(run, stack, or_skip, figures, tmp_path, monkeypatch):
    recipe = load_recipe("gb10-fp8")
    or_skip(card.need_free, CARD_FOR_THE_SPARKS_RECIPE)
    or_skip(published, recipe.image)
    store_checkpoint(recipe)
    promised = stack.fit(recipe.name)
    server = stack.up(recipe.name, flags=RANDOM_WEIGHTS)
    held = server.fill(recipe.context)
    cold = start_figures(stack.log())
    figures(start="cold", ready_seconds=stack.seconds, tokens=held, fit=promised["engine"], **cold)
    stack.down()

    (service, definition), *_ = YAML(typ="safe").load(SPARK_FILE)["services"].items()
    override = tmp_path / "random-weights.json"
    override.write_text(json.dumps({"services": {service: {"command": [*definition["command"], *RANDOM_WEIGHTS]}}}))
    monkeypatch.setenv("QWENSTACK_PORT", str(stack.port))
    compose = ["docker", "compose", "-p", f"qwenstack-{stack.name}", "-f", SPARK_FILE, "-f", override]
    began = time.monotonic()
    subprocess.run([*compose, "up", "--detach"], check=True)
    wait_for_an_answer(stack, server)
    again = start_figures(stack.log())
    figures(start="again", ready_seconds=round(time.monotonic() - began, 1), **again)

    assert held > 0.99 * recipe.context
    assert_loaded_the_promised_weights(cold, promised)
    assert_has_the_promised_cache(cold, promised)
    assert again["loaded_compiled_graphs"] and not cold["loaded_compiled_graphs"]


@pytest.mark.parametrize("recipe", single_card_recipes("vllm"), ids=lambda recipe: recipe.name)
def test_recipe(stack, or_skip, figures, recipe):
    """vLLM wants a share of the whole card to be free, so a larger one is not cut down."""
    or_skip(card.need_free, card.card_size(recipe))
    or_skip(published, recipe.image)
    store_checkpoint(recipe)
    promised, idle = stack.fit(recipe.name), card.mib_in_use()
    held = stack.up(recipe.name, flags=RANDOM_WEIGHTS).fill(promised["context"])
    logged, used, expected = start_figures(stack.log()), card.mib_in_use() - idle, promised["gpu_bytes"] // card.MIB
    memory = {"used_mib": used, "fit_mib": expected, "fit_weights_gib": promised["weights_bytes"] / card.GIB}
    figures(ready_seconds=stack.seconds, tokens=held, fit=promised["engine"], **memory, **logged)
    assert held > 0.99 * promised["context"]
    assert_loaded_the_promised_weights(logged, promised)
    if "kv-cache-memory-bytes" in recipe.flags:  # then it takes as much on any card
        assert used <= card.card_size(recipe) * 1024 and abs(expected - used) <= WORKING_MEMORY_DOUBT_GIB * 1024
    else:
        assert_has_the_promised_cache(logged, promised)


def wait_for_an_answer(stack, server: Server) -> None:
    while "Application startup complete" not in stack.log():
        container = stack.container()
        assert container.status == "running" and not container.attrs["RestartCount"], stack.log()[-4000:]
        time.sleep(1)
    assert server.complete(8, 4)["usage"]["completion_tokens"] == 4


def start_figures(log: str) -> dict:
    patterns = {
        "weights_gib": r"Model loading took ([\d.]+) GiB",
        "cache_gib": r"Available KV cache memory: ([\d.]+) GiB",
        "compile_seconds": r"compilation: ([\d.]+) s",
    }
    found = {name: float(match[1]) for name, pattern in patterns.items() if (match := re.search(pattern, log))}
    return found | {"loaded_compiled_graphs": "Directly load" in log}


def assert_loaded_the_promised_weights(logged: dict, promised: dict) -> None:
    assert promised["weights_bytes"] / card.GIB == pytest.approx(logged["weights_gib"], rel=0.02)


def assert_has_the_promised_cache(logged: dict, promised: dict) -> None:
    assert 0 <= logged["cache_gib"] - promised["engine"]["pool_bytes"] / card.GIB <= WORKING_MEMORY_DOUBT_GIB
