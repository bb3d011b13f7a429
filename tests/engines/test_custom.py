"""A server that only its recipe describes."""

from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from qwenstack import InputError, lint, load_recipe, render
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.engines import engine_for
from qwenstack.facts.cards import described_host
from qwenstack.facts.setups import public_setups
from qwenstack.hub.commits import hub_models
from qwenstack.hub.lookup import Models
from qwenstack.hub.pull import pull
from qwenstack.loading import recipe_from_data
from qwenstack.preparing.holders import unsized_beside_others
from qwenstack.progress import silent
from qwenstack.sizing.choose import choose

COMMIT = "a" * 40
SNAPSHOT = f"/root/.cache/huggingface/hub/models--me--m/snapshots/{COMMIT}"
SERVER = {"command": ["serve", "{model}", "--ctx={context}"], "port": 7000, "key_variable": "THE_KEY"}
BASE = {"name": "own", "engine": "custom", "image": "me/server:1", "model": "me/m", "server": SERVER}


def own(*settings):
    return load_recipe(BASE, settings)


def services(recipe):
    return YAML(typ="safe").load(render(recipe))["services"]


@pytest.mark.parametrize(
    ("settings", "argv"),
    [
        ([], ["serve", "me/m"]),
        (["context=4k", f"revision={COMMIT}"], ["serve", SNAPSHOT, "--ctx=4096"]),
        ([f"revision={COMMIT}", "model_file=q/m.gguf"], ["serve", f"{SNAPSHOT}/q/m.gguf"]),
        (["model=/srv/m-00002-of-00002.gguf"], ["serve", "/models/m-00001-of-00002.gguf"]),
        (["""server.command=['{"a": {port}}', '${model}', '{{model}}']"""], ['{"a": 7000}', "${model}", "{{model}}"]),
    ],
)
def test_settings_take_the_places_that_name_them(settings, argv):
    recipe = own(*settings)
    assert engine_for(recipe).launch(recipe).argv == argv
    assert recipe_from_data(recipe.to_data(), "stored") == recipe


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("server=null", "needs a `server` section"),
        ("server.command=['{modle}']", "Did you mean model"),
        ("server.command=[-c, '{context}']", "needs {context}"),
        ("parallel=4", "parallel would not reach"),
        ("drafter=me/dflash", "drafter would not reach"),
        ("chat_template=/t.jinja", "chat_template would not reach"),
        ("thinking=false", "thinking is not available"),
        ("flags.metrics=true", "not available for a custom server"),
        ("env.THE_KEY=hunter22", "is a secret"),
        ("server.command=[--api-key, hunter22]", "holds a key"),
        ("server.health_path=health", "health_path"),
    ],
)
def test_what_would_not_do_what_it_says_is_refused(setting, words):
    with pytest.raises(InputError) as refused:
        render(own(setting))
    assert words in "".join(map(str, refused.value.findings))


def test_a_context_that_only_clients_hear_of_is_a_warning():
    assert [found.code for found in lint(own("context=4096", "server.command=['{model}']"))] == ["unused-setting"]


def test_the_key_goes_to_the_servers_variable_or_else_to_a_proxy_in_front():
    (direct,) = services(own()).values()
    assert direct["environment"]["THE_KEY"].startswith("${QWENSTACK_API_KEY:?") and direct["ports"]
    guarded = services(own("server.key_variable=null"))
    assert "ports" not in guarded["engine"] and guarded["proxy"]["ports"]
    assert services(own("server.key_variable=null", "require_api_key=false")).keys() == {"engine"}
    with pytest.raises(InputError, match="takes no API key"):
        render_kubernetes(own("server.key_variable=null"))


def test_a_server_that_gets_its_own_model_is_given_neither_the_cache_nor_a_token():
    recipe = load_recipe("strata")
    assert hub_models(recipe) == []
    assert "huggingface" not in render(recipe) and "HF_TOKEN" not in render(recipe)
    assert "name: HF_TOKEN" not in render_kubernetes(recipe)
    with pytest.raises(InputError, match="downloads its model by itself"):
        pull(recipe, silent)


def test_its_data_outlives_a_new_tag_and_a_new_name():
    moved = load_recipe("strata", ["image=ghcr.io/niko1221/strata:9"], name="other")
    (folder,) = services(load_recipe("strata"))["engine"]["volumes"]
    assert services(moved)["engine"]["volumes"] == [folder]


@pytest.mark.parametrize(
    ("name", "gpu", "severities"),
    [("sglang-spark", "gb10", ["error"]), ("strata", "rtx4090", ["warning"]), ("gb10-fp8", "gb10", [])],
)
def test_a_server_that_cannot_be_sized_does_not_start_silently_beside_another_stack(name, gpu, severities):
    stacks = [SimpleNamespace(name=each, holds_memory=True, uses_gpu=True) for each in ("qwen", name)]
    found = unsized_beside_others(load_recipe(name), described_host([gpu], None), stacks)
    assert [(each.severity, each.fix) for each in found] == [(s, "To make room: --replace qwen") for s in severities]


def test_fit_says_that_it_is_not_available(run):
    result = run("fit", "strata", "--gpu", "24")
    assert (result.returncode, "not available for a custom server" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("gpu", "ram", "suited"),
    [
        ("gb10", None, ["sglang-spark"]),
        ("rtx5070", "64", ["strata"]),
        ("rtx5070", "16", []),
        ("8", "64", []),
        ("rx7900xtx", "64", []),
        ("v100", "64", []),
    ],
)
def test_a_public_set_up_is_offered_only_where_it_can_run(gpu, ram, suited):
    host = described_host([gpu], ram)
    assert [setup.recipe for setup in public_setups() if setup.suits(host)] == suited


def test_init_lists_it_with_its_authors_figures_and_never_picks_it():
    choice = choose(described_host(["rtx5070"], "64"), Models(ask_hub=False))
    assert "github.com/Niko1221/Strata reports 62 tokens/s" in "\n".join(choice.lines())
    assert {load_recipe(option.extends).server for option in choice.options} == {None}
