"""A model in a recipe's place."""

import json
from pathlib import Path

import pytest

import qwenstack
from qwenstack.engines import lint
from qwenstack.loading import load_recipe
from qwenstack.preparing.hosts import Hardware
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.hub.test_with_the_engine import hub as bridged_hub
from tests.sizing.gguf_maker import Design, make_model
from tests.sizing.planning import codes, machine, plan

__all__ = ["bridged_hub", "cli", "hub"]

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 2,
    "intermediate_size": 128,
    "vocab_size": 256,
    "max_position_embeddings": 2048,
}


def picked(model, *gpus, ram=32, settings=(), flags=(), said=None, **wanted):
    target = Hardware([str(gpu) for gpu in gpus or ["none"]], str(ram), **wanted)
    report = (said if said is not None else []).append
    return qwenstack.prepare(str(model), settings, flags, target=target, report=report)


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.delattr("qwenstack.hub.api.page_of")


@pytest.fixture
def gguf(tmp_path):
    return make_model(tmp_path / "tiny-Q8_0.gguf", Design("llama"))


@pytest.mark.parametrize(
    ("model", "gpus", "engine", "parser"),
    [
        ("unsloth/Qwen3.8-27B-GGUF", [24], "llamacpp", None),
        ("https://huggingface.co/unsloth/Qwen3.6-35B-A3B-GGUF", [12], "llamacpp", None),
        ("unsloth/Qwen3.6-35B-A3B-MTP-GGUF", [16, 10], "llamacpp", None),
        ("unsloth/Qwen3.5-9B-GGUF", ["gb10"], "llamacpp", None),
        ("unsloth/Qwen3.5-2B-GGUF", [], "llamacpp", None),
        ("Qwen/Qwen3.8-27B-FP8", ["h100"], "vllm", "qwen3_coder"),
        ("Qwen/Qwen3.8-27B-FP8", ["rtx4090", "rtx4090"], "vllm", "qwen3_coder"),
        ("Qwen/Qwen3-8B", ["rtx4090"], "vllm", "hermes"),
        ("Qwen/Qwen3.5-2B", [], "vllm", "qwen3_coder"),
    ],
    ids=str,
)
def test_a_qwen_model_gets_a_recipe_that_fits_offline(offline, model, gpus, engine, parser):
    recipe = picked(model, *gpus)
    planned = plan(recipe, machine(*gpus, ram=32))
    assert (recipe.engine, recipe.uses_gpu, recipe.sampling) == (engine, bool(gpus), "coding")
    assert recipe.flags.get("tool-call-parser") == parser
    assert model.endswith(recipe.model)
    assert "/" not in recipe.served_name
    assert (planned.fits, codes([*lint(recipe), *planned.findings], "warning")) == (True, [])


@pytest.mark.parametrize(
    ("name", "gpu", "served", "file"),
    [
        ("qwen3.8", "gb10", "qwen3.8-flash-next", "UD-Q4_K_XL"),
        ("qwen3.8", "rtx3090", "qwen3.8-27b", "Q4_K"),
        ("Qwen3.8:27B", "rtx5070ti", "qwen3.8-27b", "GSQ-RCO"),
        ("qwen3.8:27b-q8_0", "h100", "qwen3.8-27b", "Q8_0"),
        ("qwen3:8b", "rtx3060", "qwen3-8b", "Q4_K_M"),
    ],
)
def test_a_short_name_means_the_best_such_model_for_the_host(offline, name, gpu, served, file):
    recipe = picked(name, gpu, ram=128)
    assert (recipe.served_name, file in recipe.model_file) == (served, True)


def test_a_short_name_that_stands_for_several_unranked_models_lists_them():
    with pytest.raises(qwenstack.InputError, match="may mean"):
        picked("qwen3-coder", 24)


def test_a_new_pick_takes_the_earlier_ones_place_and_never_another_stacks(offline, monkeypatch):
    stored = [load_recipe("cpu-demo", name="qwen")]
    monkeypatch.setattr("qwenstack.preparing.identity._stored_recipes", lambda: stored)
    first = qwenstack.prepare(None, ["port=9001", "bind=0.0.0.0"], target=Hardware(["rtx4070"], "32"))
    stored.append(first)
    assert (first.name, qwenstack.prepare(None)) == ("qwen-2", first)
    again = qwenstack.prepare(None, target=Hardware(["rtx4090"], "32", "throughput"), report=(said := []).append)
    assert (again.engine, again.name, again.port, again.bind) == ("vllm", "qwen-2", 9001, "0.0.0.0")
    assert (again.served_names, "context is now shorter" in said[-1]) == (["qwen3.8-27b", first.served_name], True)


def test_more_memory_gets_a_larger_quant_and_a_named_one_is_kept(offline):
    small, large = (picked("unsloth/Qwen3.8-27B-GGUF", size) for size in (16, 32))
    assert plan(small, machine(32)).usage.weights < plan(large, machine(32)).usage.weights
    assert (large.name, large.served_name, large.speculative_tokens) == ("qwen3-8-27b", "qwen3.8-27b", 2)
    assert picked("unsloth/Qwen3.8-27B-GGUF:ud-iq3_xxs", 32).model_file == "Qwen3.8-27B-UD-IQ3_XXS.gguf"


@pytest.mark.parametrize("given", [{"settings": ["context=256k"]}, {"flags": ["-c", "262144"]}])
def test_it_is_sized_around_what_the_user_sets(offline, given):
    recipe = picked("unsloth/Qwen3.8-27B-GGUF", 24, **given)
    assert (recipe.context, plan(recipe, machine(24)).fits) == (262144, True)


@pytest.mark.parametrize(
    ("model", "card"), [("Qwen3.8-27B", "rtx3090"), ("Qwen3.8-27B", 16), ("Qwen3.5-9B", 8)], ids=str
)
def test_no_layer_leaves_the_gpu_while_a_quant_fits_it_whole(offline, model, card):
    recipe = picked(f"unsloth/{model}-GGUF", card)
    assert (recipe.gpu_layers, recipe.context >= 32768) == (999, True)


def test_a_model_too_large_for_the_card_runs_partly_in_ram(offline):
    recipe = picked("unsloth/Qwen3.8-27B-GGUF", 8)
    assert (recipe.gpu_layers < 64, recipe.context >= 32768) == (True, True)
    assert plan(recipe, machine(8, ram=32)).fits


def test_a_model_that_fits_nowhere_is_said_not_to(offline):
    assert not qwenstack.fit("Qwen/Qwen3.8-27B", gpus=8, ram=16).fits


def test_any_gguf_gets_the_image_of_the_current_recipes(gguf):
    assert picked(gguf, 8).image == load_recipe("qwen38-27b-24gb").image


def test_a_repository_is_sized_from_one_header_and_served_from_the_cache_when_the_hub_is_away(hub, gguf, cli):
    data = gguf.read_bytes()
    names = ["a-Q4_K_M.gguf", "a-Q8_0.gguf", "a-BF16.gguf", "other-Q6_K.gguf", "mmproj-F16.gguf"]
    hub.publish(dict.fromkeys(names, data) | {"a-Q8_0.gguf": data + b"\0"})
    recipe = picked(REPOSITORY)
    assert (recipe.model_file in names[:2], recipe.sampling) == (True, None)
    assert len({name for name, _ in hub.downloads} - {"mmproj-F16.gguf"}) == 1
    pulled = cli("pull", f"{REPOSITORY}:Q8_0").stdout.splitlines()
    assert [Path(line).name for line in pulled] == ["a-Q8_0.gguf", "mmproj-F16.gguf"]
    hub.status = 503
    assert picked(REPOSITORY).model_file == "a-Q8_0.gguf"


def test_a_checkpoint_is_found_on_the_hub_and_in_a_folder(hub, tmp_path):
    files = {"config.json": json.dumps(CONFIG).encode(), "model.safetensors": bytes(200_000)}
    hub.publish(files)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for source in (REPOSITORY, f"https://huggingface.co/{REPOSITORY}/blob/main/config.json", tmp_path):
        recipe = picked(source)
        assert (recipe.engine, recipe.context, "tool-call-parser" in recipe.flags) == ("vllm", 2048, False)
    assert picked(tmp_path / "model.safetensors").model == str(tmp_path)


def test_an_unknown_architecture_gets_a_recipe_and_a_warning(tmp_path):
    odd = make_model(tmp_path / "odd.gguf", Design("mamba"))
    (folder := tmp_path / "checkpoint").mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG | {"model_type": "mamba"}))
    (folder / "model.safetensors").write_bytes(b"0")
    for source in (odd, folder):
        recipe = picked(source, 8, said=(said := []))
        assert ("warning" in said[0], "mamba" in said[0], codes(lint(recipe), "error")) == (True, True, [])
        assert recipe.gpu_layers is None


def test_render_writes_a_file_for_a_local_model(cli, gguf, tmp_path):
    assert cli("render", gguf.parent, "-o", tmp_path / "a.yml").returncode == 0
    assert cli("render", gguf, "-o", tmp_path / "b.yml").returncode == 0
    assert f"/models/{gguf.name}" in (tmp_path / "b.yml").read_text()
    assert cli("render", gguf, "-o", gguf).returncode == 2


def test_a_model_named_by_a_relative_path_stays_relative(cli, gguf, tmp_path, monkeypatch):
    monkeypatch.chdir(gguf.parent)
    for source in (gguf.name, "."):
        assert cli("render", source, "-o", file := gguf.parent / "deploy/llm.yml").returncode == 0
        assert f":-..}}/{gguf.name}" in file.read_text()
        assert cli("render", "--check", file).returncode == 0


def test_a_folder_of_several_models_asks_for_one(cli, gguf):
    gguf.with_name("other.gguf").write_bytes(b"")
    result = cli("show", gguf.parent)
    assert (result.returncode, "other.gguf" in result.stderr, "--set" in result.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["show", "desktop16gb"], 2, "Did you mean desktop-16gb?"),
        (["show", "recipes/mine.yml"], 2, "neither a built-in recipe nor a file"),
        (["show", "gone.gguf"], 2, "no such file"),
        (["show", "acme/absent"], 1, "no repository acme/absent"),
        (["show", f"{REPOSITORY}:Q9_9"], 2, "holds no GGUF"),
        (["show", REPOSITORY], 2, "holds no model"),
        (["lock", REPOSITORY], 2, "Save its recipe first"),
    ],
)
def test_what_is_no_model_is_explained(hub, cli, arguments, code, words):
    hub.publish({"adapter_model.safetensors": b"0"})
    result = cli(*arguments)
    assert (result.returncode, words in result.stderr) == (code, True), result.stderr


def test_up_serves_a_repository_that_has_no_recipe(bridged_hub, run, llama_image, small_model, stack_name, free_port):
    bridged_hub.publish({"tiny-Q8_0.gguf": Path(small_model).read_bytes()})
    settings = [f"image={llama_image}", f"port={free_port}", f"env.HF_ENDPOINT={bridged_hub.url}", "threads=1"]
    command = ["up", REPOSITORY, "--name", stack_name, *(f"--set={setting}" for setting in settings)]
    first, second = run(*command), run(*command)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert f"Keeping {stack_name}" in second.stderr
    assert "Paris" in run("chat", stack_name, "What is the capital of France?").stdout
