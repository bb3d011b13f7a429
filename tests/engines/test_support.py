"""No command takes, or advises, an engine that is too old for the model."""

import json
from dataclasses import replace

import pytest

import qwenstack
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.engines import engine_named
from qwenstack.engines.needs import known_images
from qwenstack.engines.support import EngineSupport, support_of
from qwenstack.errors import QwenstackError
from qwenstack.facts.cards import described_host
from qwenstack.facts.models.entries import model_entries
from qwenstack.loading import load_recipe
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.preflight import memory_findings
from scripts.support_catalog import vllm_names, with_release
from tests.importing.helpers import imported, notes_of, recipe_of
from tests.sizing.gguf_maker import Design, make_model
from tests.stack.test_any_model import CONFIG, picked

VLLM = "vllm/vllm-openai"
FLASH = "Qwen/Qwen3.8-Flash-Next"


@pytest.fixture
def checkpoint(tmp_path):
    def make(model_type, name):
        config = CONFIG | {"model_type": model_type, "architectures": [name]}
        (tmp_path / "config.json").write_text(json.dumps(config))
        (tmp_path / "model.safetensors").write_bytes(bytes(1000))
        return tmp_path

    return make


def too_old(recipe):
    found = memory_findings(recipe, described_host(["h200"], "256"), ask_hub=False)
    return [finding for finding in found if finding.code == "engine-too-old"]


@pytest.mark.parametrize(
    ("model_type", "name", "image"),
    [
        ("llama", "LlamaForCausalLM", f"{VLLM}:v0.28.0"),
        ("unsized", "Qwen4ExpForCausalLM", f"{VLLM}:v0.34.0"),
        ("unsized", "Qwen4MoeForConditionalGeneration", f"{VLLM}:v0.36.0"),
    ],
)
def test_a_bare_model_gets_the_oldest_known_image_that_loads_it(checkpoint, model_type, name, image):
    recipe = picked(checkpoint(model_type, name), "h200")
    assert (recipe.image, too_old(recipe)) == (image, [])


def test_without_a_gpu_it_is_that_release_for_the_cpu(checkpoint):
    assert picked(checkpoint("unsized", "Qwen4ExpForCausalLM")).image == f"{VLLM}-cpu:v0.34.0"


def test_a_known_model_needs_no_network_for_that(monkeypatch):
    monkeypatch.delattr("qwenstack.hub.api.page_of")
    assert picked(FLASH, "h200", "h200", "h200", "h200", ram=512).image == f"{VLLM}:v0.34.0"


def test_a_model_that_no_release_loads_is_refused_unless_a_newer_image_is_named(checkpoint):
    folder = checkpoint("unsized", "Qwen4ForCausalLM")
    with pytest.raises(QwenstackError, match=r"No vLLM up to 0\.\d+\.0 has it"):
        picked(folder, "h200")
    assert too_old(picked(folder, "h200", settings=[f"image={VLLM}:v0.99.0"])) == []
    assert [found.severity for found in too_old(load_recipe("datacenter-80gb", [f"model={folder}"]))] == ["warning"]


def test_a_gguf_that_no_build_loads_is_refused(tmp_path):
    with pytest.raises(QwenstackError, match="needs qwen9"):
        picked(make_model(tmp_path / "next-Q8_0.gguf", Design("qwen9")), 24)


def test_a_driver_that_cannot_run_the_image_is_refused(checkpoint, monkeypatch):
    card = described_host(["rtx5090"], "64")
    geforce = tuple(replace(gpu, name="NVIDIA GeForce RTX 5090") for gpu in card.gpus)
    host = replace(card, gpus=geforce, driver="580.65.06", driver_cuda="13.0")
    monkeypatch.setattr(Hardware, "host", lambda *_, **__: host)
    assert picked(checkpoint("unsized", "Qwen4ExpForCausalLM"), "rtx5090").image == f"{VLLM}:v0.34.0"
    with pytest.raises(QwenstackError, match="Install driver 595"):
        picked(checkpoint("unsized", "Qwen4MoeForConditionalGeneration"), "rtx5090")


@pytest.mark.parametrize(
    ("name", "settings", "severities"),
    [
        ("datacenter-80gb", [f"model={FLASH}"], ["error"]),
        ("datacenter-80gb", [f"model={FLASH}", "image=example.org/patched:v0.28.0"], ["warning"]),
        ("datacenter-80gb", [f"model={FLASH}", "flags.model-impl=transformers"], []),
        ("datacenter-80gb", [f"model={FLASH}", f"image={VLLM}:v0.28.1"], ["warning"]),
        ("datacenter-80gb", [f"model={FLASH}", f"image={VLLM}:v0.29.0"], []),
        ("datacenter-80gb", [f"model={FLASH}", f"image={VLLM}:nightly"], []),
        ("datacenter-80gb", ["flags.tool-call-parser=qwen3_json"], ["error"]),
        ("datacenter-80gb", ["flags.tool-call-parser=from_a_plugin"], []),
        ("qwen38-flash-96gb", ["image=ghcr.io/ggml-org/llama.cpp:server-cuda-b9246"], ["error"]),
        ("qwen38-flash-96gb", ["build=turboquant"], ["error"]),
        ("qwen38-flash-96gb", [], []),
    ],
)
def test_a_recipes_own_image_is_refused_only_where_it_must_fail(name, settings, severities):
    assert [found.severity for found in too_old(load_recipe(name, settings))] == severities


def test_fit_refuses_it_and_its_fix_works():
    with pytest.raises(QwenstackError) as refused:
        qwenstack.fit(load_recipe("datacenter-80gb", [f"model={FLASH}"]), gpus=["h200"], ram=256)
    fix = refused.value.findings[0].fix.removeprefix("--set ")
    assert too_old(load_recipe("datacenter-80gb", [f"model={FLASH}", fix])) == []


@pytest.mark.parametrize(
    ("launch", "release"),
    [
        ("Qwen/Qwen3.8-27B-FP8", "v0.28.0"),
        ("/models/Qwen3.8-Flash-Next-NVFP4", "v0.34.0"),
        ("Qwen/Qwen4-35B-A3B-FP8", "v0.36.0"),
        ("acme/other --enable-auto-tool-choice --tool-call-parser qwen3_json", "v0.34.0"),
    ],
)
def test_an_imported_launch_gets_an_image_that_loads_its_model(launch, release):
    assert recipe_of(f"vllm serve {launch}")["image"] == f"{VLLM}:{release}"


def test_an_imported_image_is_kept_with_a_warning():
    result = imported(f"docker run --gpus all {VLLM}:v0.22.1 --model {FLASH}")
    assert result.data["image"] == f"{VLLM}:v0.22.1"
    assert f"--set image={VLLM}:v0.34.0" in notes_of(result)


@pytest.mark.parametrize(
    ("running", "name", "advised"),
    [
        ("0.16.0", "Qwen3_5MoeForConditionalGeneration", "v0.28.0"),
        ("0.28.0", "Qwen4ExpForConditionalGeneration", "v0.34.0"),
        ("0.34.0", "Qwen4MoeForConditionalGeneration", "v0.36.0"),
        ("0.35.0", "Qwen3_5MoeForConditionalGeneration", None),
        ("0.35.0", "LlamaForCausalLM", None),
        ("0.35.0", "Qwen9ForCausalLM", None),
    ],
)
def test_diagnose_names_only_a_newer_image_that_has_the_architecture(running, name, advised):
    log = f"vLLM API server version {running}\nValue error, Model architectures ['{name}'] are not supported for now.\n"
    fix = diagnose_text(log)[0].fix
    assert fix.partition(f"{VLLM}:")[2].rstrip("`.") == (advised or "")


def test_diagnose_does_so_for_a_gguf():
    log = "build: 9246 (abc1234) with cc\nllama_model_load: unknown model architecture: 'qwen4exp'\n"
    assert "server-cuda-b12407" in diagnose_text(log)[0].fix


@pytest.mark.parametrize("name", ["vllm", "llamacpp"])
def test_a_known_image_loads_every_known_model(name):
    engine = engine_named(name)
    newest = engine.version_in(known_images(engine)[-1])
    served = [entry for entry in model_entries() if (entry.gguf if name == "llamacpp" else entry.repositories)]
    assert {support_of(engine).of_model_type(entry.architecture).holds(newest) for entry in served} == {"yes"}


def test_the_script_reads_what_a_release_adds_and_drops(tmp_path):
    data = {}
    for version, names in [("0.3.0", "BC"), ("0.1.0", "AB"), ("0.2.0", "AB")]:
        tables = {
            "model_executor/models/registry.py": f"_MODELS = {dict.fromkeys(names)}\n_OOT_SUPPORTED_MODELS = {{1: 0}}",
            "tool_parsers/__init__.py": "_TOOL_PARSERS_TO_REGISTER = {'p': 0}",
            "reasoning/__init__.py": "_REASONING_PARSERS_TO_REGISTER: dict = {'r': 0}",
        }
        for name, text in tables.items():
            (file := tmp_path / version / "vllm" / name).parent.mkdir(parents=True)
            file.write_text(text)
        data = with_release(data, version, vllm_names(tmp_path / version))
    support = EngineSupport(data.pop("versions"), data)
    versions = ("0.1.0", "0.2.5", "0.3.0")
    assert {name: [support.of_declared([name]).holds(version) for version in versions] for name in "ABC1"} == {
        "A": ["yes", "yes", "no"],
        "B": ["yes", "yes", "yes"],
        "C": ["no", "maybe", "yes"],
        "1": ["no", "no", "no"],
    }
