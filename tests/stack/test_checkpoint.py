import json

import pytest

from qwenstack.hub.checkpoint import checkpoint_findings
from qwenstack.loading import load_recipe
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY

__all__ = ["cli", "hub"]


def quantised(method, **more):
    return {"quantization_config": {"quant_method": method, **more}}


def severities(model, *settings):
    recipe = load_recipe("gb10-nvfp4", [f"model={model}", *settings])
    return [finding.severity for finding in checkpoint_findings(recipe, files_are_here=True)]


@pytest.mark.parametrize(
    ("config", "accepted", "refused"),
    [
        (quantised("compressed-tensors"), "compressed-tensors auto humming", "awq awq_marlin fp8 moe_wna16"),
        (quantised("Compressed_Tensors"), "compressed-tensors", "awq"),
        ({"text_config": quantised("fp8")}, "fp8", "awq modelopt"),
        ({"compression_config": {"quant_method": "compressed-tensors"}}, "compressed-tensors", "gptq"),
        (quantised("AWQ", bits=4), "awq AWQ awq_marlin auto_awq marlin moe_wna16", "gptq compressed-tensors"),
        (quantised("gptq", bits=8), "gptq gptq_marlin auto_gptq moe_wna16", "awq"),
        (quantised("gptq", bits=4, desc_act=True), "gptq", "moe_wna16"),
        (quantised("modelopt", quant_algo="NVFP4"), "modelopt modelopt_fp4 fp8", ""),
        (quantised("modelopt", quant_algo="FP8_PB_WO"), "modelopt", "modelopt_fp4"),
        (quantised("auto-round"), "gptq awq inc", ""),
        ({}, "fp8 experts_int8", "awq gptq_marlin"),
    ],
)
def test_which_methods_a_checkpoint_takes(tmp_path, config, accepted, refused):
    (tmp_path / "config.json").write_text(json.dumps(config))
    verdicts = {method: severities(tmp_path, f"quantization={method}") for method in f"{accepted} {refused}".split()}
    assert verdicts == {method: [] for method in accepted.split()} | {method: ["error"] for method in refused.split()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("hf_quant_config.json", {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "NVFP4"}}),
        ("quantize_config.json", {"bits": 4}),
    ],
)
def test_older_checkpoints_say_it_in_another_file(tmp_path, name, content):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / name).write_text(json.dumps(content))
    assert not severities(tmp_path, "quantization=gptq")


def test_what_is_not_sure_is_not_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(quantised("fp8")))
    assert severities(tmp_path, "quantization=from_a_plugin") == ["warning"]
    assert severities(tmp_path, "quantization=awq", "image=my/vllm") == ["warning"]
    assert not severities(tmp_path, "quantization=awq", "flags.hf-config-path=other/config")
    (tmp_path / "config.json").write_text("[cut")
    assert severities(tmp_path, "quantization=awq") == ["info"]


@pytest.fixture
def published(hub):
    hub.publish({"config.json": json.dumps(quantised("compressed-tensors")).encode(), "model.safetensors": b"weights"})
    return hub


@pytest.mark.parametrize("forcing", [["--set", "quantization=awq"], ["--", "-q", "awq"]])
def test_up_refuses_before_the_download(cli, published, engine, stack_name, free_port, forcing):
    settings = [
        f"--set=model={REPOSITORY}",
        f"--set=port={free_port}",
        "--set=container.gpus=none",
        "--name",
        stack_name,
    ]
    done = cli("up", "gb10-awq", *settings, *forcing)
    assert done.returncode == 1 and "is compressed-tensors" in done.stderr and "quantization=auto" in done.stderr
    assert {name for name, _ in published.downloads} == {"config.json"}


def test_the_hub_is_asked_only_for_a_forced_method_and_a_model_that_is_not_here(cli, published):
    assert (severities(REPOSITORY), published.requests) == ([], [])
    published.status = 503
    assert severities(REPOSITORY, "quantization=awq") == ["info"]
    published.status = None
    assert cli("pull", "gb10-nvfp4", f"--set=model={REPOSITORY}").returncode == 0
    published.requests.clear()
    assert (severities(REPOSITORY, "quantization=awq"), published.requests) == (["error"], [])


def test_pull_warns_and_goes_on(cli, published):
    done = cli("pull", "gb10-awq", f"--set=model={REPOSITORY}", "--set=quantization=awq")
    assert done.returncode == 0 and "warning: The recipe forces" in done.stderr
