"""Embedders and rerankers, alone and beside a chat model."""

import pytest

from qwenstack import fit, load_recipe
from qwenstack.compose.render import compose_data
from qwenstack.hub.commits import at_commit, hub_models, with_each_model
from qwenstack.measure.checks.encoders import _require_order
from qwenstack.measure.checks.exam import WrongAnswer
from tests.rig.cli import run
from tests.rig.encoders import small_encoder

WITH_BOTH = "addons=embeddings,rerank"


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        (["cpu-demo", "model=a/Some-Embedding-GGUF"], "--embedding"),
        (["cpu-demo", "model=a/b", "task=rerank"], "--rerank"),
        (["datacenter-80gb", "model=Qwen/Qwen3-Embedding-8B"], "pooling"),
    ],
)
def test_the_task_comes_from_the_key_or_the_name(line, flag):
    assert flag in compose_data(load_recipe(line[0], line[1:]))["services"]["engine"]["command"]


def test_vllm_is_left_to_decide_whether_an_encoder_caches_prefixes():
    recipe = load_recipe("datacenter-80gb", ["model=a/b", "task=embed", "prefix_caching=true"])
    assert "prefix-caching" not in " ".join(compose_data(recipe)["services"]["engine"]["command"])


@pytest.mark.parametrize("scores", [[1e-20, 3e-20], [0.9, 0.1], [None, 1]])
def test_scores_near_zero_or_in_the_wrong_order_fail(scores):
    with pytest.raises(WrongAnswer):
        _require_order(scores)


@pytest.mark.parametrize("name", ["cpu-demo", "gb10-fp8"])
def test_as_add_ons_they_are_pinned_keyed_and_reached_only_through_the_proxy(name):
    recipe = load_recipe(name, [WITH_BOTH])
    pinned = with_each_model(recipe, lambda model: at_commit(model, "c" * 40, [model.model_file]))
    assert [model.revision for model in hub_models(pinned)] == ["c" * 40] * 3
    services = compose_data(pinned)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for encoder in (services["embeddings"], services["rerank"]):
        assert "c" * 40 in " ".join(encoder["command"]) and "--api-key-file" in encoder["command"]
        assert "deploy" not in encoder


@pytest.mark.parametrize(("task", "recipe"), [("embed", None), ("rerank", "cpu-demo")])
def test_a_real_encoder_needs_no_word_of_its_task(task, recipe, llama_image, stack_name, free_port):
    model = small_encoder(task)
    source = [recipe, f"--set=model={model}"] if recipe else [model]
    settings = [f"image={llama_image}", f"port={free_port}", "threads=1"]
    started = run("up", *source, "--name", stack_name, *(f"--set={setting}" for setting in settings))
    assert started.returncode == 0, started.stderr
    assert "next:  qwenstack check" in started.stdout and "page:" not in started.stdout
    assert "the right passage scores" in run("check", stack_name).stdout
    assert "pp64 tg0" in run("bench", stack_name, "--quick", "--prompt", "64", "--concurrency", "1").stdout
    assert "are for a chat model" in run("connect", "codex", stack_name).stderr
    assert "cannot chat" in run("chat", stack_name, "Hello").stderr


def test_fit_counts_their_ram():
    spare = [fit(load_recipe("cpu-demo", settings), ram=16).plan.devices[-1].spare for settings in ([], [WITH_BOTH])]
    assert spare[0] - spare[1] > 2 * 639_000_000


def test_fit_counts_a_bert_too():
    model = small_encoder("embed")
    settings = ["addons=embeddings", f"addon_models.embeddings={model}"]
    spare = [fit(load_recipe("cpu-demo", each), ram=16).plan.devices[-1].spare for each in ([], settings)]
    assert spare[0] - spare[1] > model.stat().st_size
