import configparser

import pytest

from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.compose.render import render
from qwenstack.engines import engine_for, lint
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, recipe_from_data
from qwenstack.measure.tuning.tune import Search, tune
from tests.compose.config import compose_config

TEXT = """\
extends: cpu-demo
idle_unload: 10m
threads: 2
more_models:
  qwen3.5-long:
    context: 32k
    idle_unload: never
    threads: null
    served_names: ["qwen:long"]
    flags:
      no-warmup:
      chat-template-kwargs: {price: $5}
  local:
    model: "./odd; #name.gguf"
    flags: {-c: 512}
  other: unsloth/Qwen3-1.7B-GGUF:Q4_K_M
"""


@pytest.fixture
def load(tmp_path):
    (file := tmp_path / "many.yml").write_text(TEXT)
    return lambda *settings: load_recipe(file, settings)


def presets(recipe):
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=";#")
    parser.read_string(*engine_for(recipe).launch(recipe).files.values())
    return {name: dict(parser[name]) for name in parser.sections()}


def test_each_model_has_the_shared_settings_and_its_own(load, tmp_path):
    recipe = load()
    first, long, local, other = (found := presets(recipe)).values()
    assert list(found) == ["cpu-demo", "qwen3.5-long", "local", "other"]
    assert [each["ctx-size"] for each in found.values()] == ["8192", "32768", "512", "8192"]
    assert (first["sleep-idle-seconds"], first["threads"]) == ("600", "2")
    assert not {"sleep-idle-seconds", "threads"} & long.keys()
    assert (long["alias"], long["no-warmup"], long["hf-file"]) == ("qwen:long", "true", first["hf-file"])
    assert other["hf-repo"] == "unsloth/Qwen3-1.7B-GGUF:Q4_K_M"
    assert "hf-file" not in other
    (mount,) = engine_for(recipe).launch(recipe).mounts
    assert (mount.source, mount.target) == (str(tmp_path / "odd; #name.gguf"), local["model"])
    assert recipe_from_data(recipe.to_data(), "stored") == recipe


def test_set_reaches_one_model(load):
    found = presets(
        load("more_models.qwen3.5-long.context=4k", "more_models.local=null", "more_models.other.model=a/b")
    )
    assert (found["qwen3.5-long"]["ctx-size"], found["qwen3.5-long"]["alias"]) == ("4096", "qwen:long")
    assert (found["other"]["hf-repo"], "local" in found) == ("a/b", False)
    assert load("more_models=null").more_models is None


def test_compose_reads_the_presets_and_a_change_reaches_the_container(load):
    before, after = (compose_config(render(load(f"more_models.local.context={size}"))) for size in (512, 256))
    assert '{"price":"$5"}' in before["configs"]["engine-models"]["content"].replace("$$", "$")
    assert before["services"]["engine"]["labels"] != after["services"]["engine"]["labels"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("more_models.other.context=lots", "model other: context should be a whole number"),
        ("more_models.other.port=1", "port cannot be set for the model other alone"),
        ("more_models.other.memory_share=0.5", "is a setting of vllm"),
        ("more_models.other.flags.api-key=x", "secret"),
        ("more_models.other.flags.timeout=5", "belongs to the router"),
        ("more_models.other.flags.reasoning-budget-message=stop\n[evil]", "cannot hold the value"),
        ("more_models.other.flags.reasoning-budget-message=a;b", "cannot hold the value"),
        ("more_models.other.served_names=local", "Two models are called local"),
        ("more_models.a]b=x/y", "first name"),
        ("more_models=[a, b]", "mapping of names"),
        ("models={a: x/y}", "more_models"),
        ("addons=monitoring", "dashboard follows one model"),
    ],
)
def test_what_cannot_work_is_refused(load, setting, words):
    with pytest.raises(InputError) as refusal:
        render(load(setting))
    assert words in "".join(map(str, refusal.value.findings))


def test_a_rule_names_the_model_and_its_fix_changes_that_model(load):
    too_long = "more_models.qwen3.5-long.context=64k"
    (found,) = [each for each in lint(load(too_long)) if each.severity == "error"]
    assert found.cause.startswith("Model qwen3.5-long: ")
    assert not [each for each in lint(load(too_long, found.fix.split()[1].rstrip(","))) if each.severity == "error"]


@pytest.mark.parametrize(
    ("version", "loaded", "warns"), [("b9246", 3, True), ("b9246", 4, False), ("b12407", 1, False)]
)
def test_a_build_whose_swaps_end_requests_gets_a_warning(load, version, loaded, warns):
    found = lint(load(f"engine_version={version}", f"loaded_models={loaded}"))
    assert ("swap-ends-requests" in {each.code for each in found}) == warns


def test_what_takes_one_model_says_so(load):
    for work in (render_kubernetes, lambda recipe: tune(recipe, Search())):
        with pytest.raises(InputError, match="lists several models"):
            work(load())
    with pytest.raises(InputError, match="vLLM serves one model"):
        load_recipe("gb10-fp8", ["more_models.small=a/b"])


LOADING, FAILED = {"value": "loading"}, {"value": "unloaded", "failed": True, "exit_code": 1}
ENDING = "[50001] 0.00.026.079 I srv    operator(): operator(): cleaning up before exit...\n"
CUT_SHORT = "0.24.106.501 W srv        unload: model name=a is still loading, force-killing\n"
TOO_SLOW = "0.19.000.001 W srv    operator(): force-killing model instance name=a after 10 seconds timeout\n"


@pytest.mark.parametrize(
    ("status", "since_its_start", "state"),
    [
        (LOADING, "", "loading"),
        (LOADING, ENDING.replace("50001", "50002"), "loading"),
        (LOADING, ENDING, "failed"),
        (FAILED, "", "failed"),
        (FAILED, ENDING + CUT_SHORT, "failed"),
        (FAILED, CUT_SHORT, "unloaded"),
        (FAILED, ENDING + TOO_SLOW, "unloaded"),
        ({"value": "sleeping"}, "", "asleep"),
    ],
)
def test_the_log_corrects_what_an_old_router_says_of_a_model(load, status, since_its_start, state):
    start = "0.10.000.001 I srv          load: spawning server instance with name=a on port 50001\n"
    log, listing = start + ENDING + TOO_SLOW + start + since_its_start, {"data": [{"id": "a", "status": status}]}
    assert engine_for(load()).router.model_states(lambda _: listing, lambda: log) == {"a": state}
