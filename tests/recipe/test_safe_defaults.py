"""A setting means what it says, and no default gives wrong answers or leaks."""

from itertools import permutations

import pytest

from qwenstack import InputError, lint, load_recipe, render
from qwenstack.engines import engine_for
from qwenstack.facts.cards import described_host
from qwenstack.facts.host import GIB
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.builtins import builtin_names

ON_VLLM = [name for name in builtin_names() if load_recipe(name).engine == "vllm"]
PAIR = ["prefix_caching=true", "speculative_tokens=2"]


def command(name, *settings):
    recipe = load_recipe(name, settings)
    return " ".join(engine_for(recipe).launch(recipe).argv)


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_recipe_renders_without_a_warning_and_runs_no_repository_code(name):
    recipe = load_recipe(name)
    assert [finding for finding in lint(recipe) if finding.severity != "info"] == []
    assert "Warning" not in render(recipe)
    assert "trust-remote-code" not in render(recipe)


@pytest.mark.parametrize("name", ON_VLLM)
@pytest.mark.parametrize("setting", [*PAIR, 'flags.speculative-config={"method":"ngram","num_speculative_tokens":3}'])
def test_one_setting_gets_drafting_or_the_cache_and_never_both(name, setting):
    line, caches = command(name, setting), setting == PAIR[0]
    assert ("--enable-prefix-caching" in line, "--speculative-config" in line) == (caches, not caches)


@pytest.mark.parametrize("settings", [PAIR, PAIR[::-1], [*PAIR, "image=vllm/vllm-openai:v0.36.0"]])
def test_asking_for_both_is_refused_but_a_stored_recipe_with_both_still_opens(settings):
    stored = recipe_from_data(load_recipe("gb10-fp8", settings).to_data(), "stored")
    with pytest.raises(InputError, match="Keep one"):
        render(stored)


@pytest.mark.parametrize(
    ("config", "count"), [({"layer_types": ["linear_attention"]}, 1), ({"model_type": "llama"}, 0)]
)
def test_the_config_gives_away_a_hybrid_model_whose_name_does_not(config, count):
    engine = engine_for(recipe := load_recipe("gb10-fp8", [*PAIR, "model=me/tuned"]))
    assert len([*engine.rules.of_checkpoint(recipe, engine.settings(recipe), lambda _: config)]) == count


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (["turboquant"], "--temp 0.7 --top-p 0.8"),
        (["desktop-16gb", "thinking=false"], "--temp 0.7 --top-p 0.8"),
        (["gb10-awq", "thinking=false"], '"temperature":0.7,"top_p":0.8'),
        (["cpu-demo", "thinking=true"], "--temp 0.6 --top-p 0.95"),
        (["gb10-nvfp4", "speculative_tokens=2"], '"moe_backend":"triton"'),
        (["gb10-fp8", "model=Qwen/Qwen3-8B"], "--tool-call-parser hermes"),
    ],
)
def test_settings_that_belong_together_move_together(line, wanted):
    assert wanted in command(*line)


def test_sampling_can_be_left_to_the_engine():
    assert "--temp " not in command("turboquant", "sampling=engine")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        (["gb10-fp8", "model=Qwen/Qwen3.8-27B-FP8"], ["qwen3.8-27b-fp8"]),
        (["turboquant", "model=/m/Qwen3-8B-Q8_0.gguf"], ["qwen3-8b-q8_0"]),
        (["desktop-16gb", "model=unsloth/Qwen3.6-35B-A3B-MTP-GGUF"], ["qwen3.6-35b-a3b"]),
        (["gb10-awq", "model=Qwen/Qwen3.6-35B-A3B-FP8"], ["qwen3.6-35b-a3b"]),
        (
            [{"extends": "gb10-fp8", "served_names": "default,qwen3.6-35b"}, "model=Qwen/Qwen3-8B"],
            ["qwen3-8b", "default"],
        ),
        (["gb10-fp8", "served_names=qwen3.6-35b", "model=Qwen/Qwen3-8B"], ["qwen3.6-35b"]),
        (["cpu-demo", "model=/m/other.gguf"], ["cpu-demo"]),
    ],
)
def test_another_model_is_not_served_under_the_old_ones_name(line, names):
    assert load_recipe(line[0], line[1:]).served_names == names


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        *((f"health.{key}", "10m", 600) for key in ("interval", "timeout", "start_period", "hang_after")),
        ("health.hang_after", "never", 0),
        ("health.start_period", "1,200", 1200),
        ("prompt_cache_mib", "512m", 512),
        ("fit_target", "1.5 GiB", 1536),
        ("container.memory", "24 GiB", "24gb"),
        ("container.gpus", "0, 1", "0,1"),
    ],
)
def test_a_value_is_read_in_its_own_unit(key, typed, meant):
    value = load_recipe("desktop-16gb", [f"{key}={typed}"]).model_dump()
    for part in key.split("."):
        value = value[part]
    assert value == meant


@pytest.mark.parametrize("setting", ["health.interval=1k", "health.timeout=never", "container.shm_size=64"])
def test_a_value_that_would_be_misread_is_refused(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        load_recipe("desktop-16gb", [setting])


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        *((text, [24]) for text in ("24 GiB", "24576MiB", "24576 MB", "23,9")),
        *((text, [24, 24]) for text in ("2x3090", "rtx3090,rtx3090", "RTX 3090 x2", "2 x 24GB", "24,24", "3090+4090")),
        ("10, 16", [10, 16]),
    ],
)
def test_cards_are_read_as_people_type_them(typed, sizes):
    host = described_host([typed], "32768MB")
    assert ([round(gpu.memory_total / GIB) for gpu in host.gpus], host.ram_total) == (sizes, 32 * GIB)


@pytest.mark.parametrize(
    ("gpu", "ram"), [("580", "64"), ("24576", "64"), ("0,1", "64"), ("16,8", "64"), ("24", "32768")]
)
def test_a_size_that_nobody_means_is_refused(gpu, ram):
    with pytest.raises(InputError):
        described_host([gpu], ram)


@pytest.mark.parametrize(
    "fields",
    [
        {"container": {"entrypoint": ["vllm", "serve", "--api-key", "hunter22"]}},
        {"container": {"entrypoint": ["sh", "-c", "VLLM_API_KEY='hunter22' exec vllm serve"]}},
        {"extra_args": ["--api-k=hunter22"]},
        {"flags": {"admin-api-key": "hunter22"}},
        {"env": {"MORE_ARGS": "--hf-token hunter22"}},
        {"description": "from https://me:hunter22@example.com"},
    ],
)
def test_no_part_of_a_recipe_holds_a_secret(fields):
    with pytest.raises(InputError, match="holds a key") as refused:
        load_recipe({"extends": "gb10-fp8"} | fields)
    assert "hunter22" not in str(refused.value)


def test_naming_a_secrets_variable_or_file_is_no_secret():
    words = ["sh", "-c", 'exec serve --api-key "$KEY" --api-key-file /run/key']
    assert load_recipe({"extends": "cpu-demo", "container": {"entrypoint": words}}).container.entrypoint == words


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("desktop-16gb", {"model_file": "b-Q4_0.gguf", "revision": "v2", "projector": "mmproj.gguf", "model": "a/b"}),
        ("desktop-16gb", {"speculative_tokens": 5, "drafter_revision": "v2", "drafter": "c/d", "model": "a/b"}),
        ("desktop-16gb", {"engine_version": "b9222", "image": "mirror.example/llama:mine"}),
        ("desktop-16gb", {"backend": "rocm", "image": "mirror.example/llama:mine", "maker": "amd"}),
        ("desktop-16gb", {"build_ref": "v2", "build": "turboquant"}),
    ],
)
def test_no_setting_is_lost_to_a_later_one_for_another_key(recipe, settings):
    for order in permutations(settings):
        loaded = load_recipe(recipe, [f"{key}={settings[key]}" for key in order])
        assert {key: getattr(loaded, key) for key in settings} == settings, order


def test_a_second_model_on_the_line_still_resets_the_file_of_the_first():
    assert load_recipe("desktop-16gb", ["model=a/b", "model_file=b.gguf", "model=c/d"]).model_file is None


def test_a_further_model_keeps_a_file_that_is_named_before_it():
    settings = ["more_models.small.model_file=d.gguf", "more_models.small.model=c/d"]
    assert load_recipe("desktop-16gb", settings).more_models["small"]["model_file"] == "d.gguf"
