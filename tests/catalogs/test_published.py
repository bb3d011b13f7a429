"""vLLM's published recipes, on a stand-in whose documents have the form that their build script gives them."""

import json

import pytest

from qwenstack.errors import QwenstackError
from tests.catalogs.sample import INDEX, on_the_web, write
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.stack.test_any_model import CONFIG, picked

__all__ = ["cli", "hub"]

PAGE = {
    "hf_id": REPOSITORY,
    "model": {
        "min_vllm_version": "0.17.0",
        "base_args": ["--trust-remote-code", "--mamba-cache-mode", "align", "--tensor-parallel-size", 8],
        "base_env": {"VLLM_USE_DEEP_GEMM": 0, "PYTHONPATH": "/plugins"},
    },
    "features": {
        "tool_calling": {"args": ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]},
        "reasoning": {"args": ["--reasoning-parser", "deepseek_r1"]},
        "text_only": {"args": ["--language-model-only"]},
    },
    "variants": {"default": {"precision": "bf16", "min_vllm_version": "0.30.0"}},
}


@pytest.fixture
def site(hub, tmp_path, monkeypatch):
    hub.publish({"config.json": json.dumps(CONFIG).encode(), "model.safetensors": bytes(1000)})
    asked = []

    def publish(page, listed=REPOSITORY):
        index = [{"hf_id": listed, "json": f"/{listed}.json"}]
        write(tmp_path, {"models.json": json.dumps(index), f"{listed}.json": json.dumps(page)})
        return asked

    with on_the_web(tmp_path, asked) as url:
        monkeypatch.setenv("QWENSTACK_RECIPES_SITE", url)
        yield publish


def test_an_unknown_model_gets_its_version_parsers_and_harmless_flags(site):
    site(PAGE)
    recipe = picked(REPOSITORY, 24, flags=["--reasoning-parser", "qwen3"], said=(said := []))
    assert (recipe.image, recipe.env) == ("vllm/vllm-openai:v0.34.0", {"VLLM_USE_DEEP_GEMM": "0"})
    assert recipe.flags == {
        "mamba-cache-mode": "align",
        "enable-auto-tool-choice": True,
        "tool-call-parser": "hermes",
        "reasoning-parser": "qwen3",
    }
    assert "also has --trust-remote-code, PYTHONPATH" in "".join(said)


def test_a_version_that_no_known_image_has_is_refused_until_a_catalog_brings_one(site, cli, tmp_path):
    site(PAGE | {"variants": {"default": {"min_vllm_version": "0.90.0"}}})
    with pytest.raises(QwenstackError, match=r"vLLM 0\.90\.0 has it"):
        picked(REPOSITORY, 24)
    cli("catalog", "add", write(tmp_path / "acme", {"catalog.yml": INDEX + "images: [vllm/vllm-openai:v0.90.1]"}))
    assert picked(REPOSITORY, 24).image == "vllm/vllm-openai:v0.90.1"


def test_the_site_learns_of_no_model_that_it_does_not_list_and_is_not_asked_of_a_known_one(site):
    asked = site(PAGE, listed="acme/other")
    picked("Qwen/Qwen3-8B", 24)
    assert asked == []
    assert (picked(REPOSITORY, 24).flags, asked) == ({}, ["/models.json"])


@pytest.mark.parametrize("page", [[], {"model": {"base_args": "--x"}}, {"model": {"base_args": ["--seed", "1", "2"]}}])
def test_a_page_of_another_form_stops_nothing(site, page):
    site(page)
    assert picked(REPOSITORY, 24, said=(said := [])).flags == {}
    assert "could not be read" in "".join(said)
