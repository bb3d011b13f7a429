import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack import InputError, lint, load_recipe, render
from qwenstack.compose.exposure import exposure
from qwenstack.engines import engine_for
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.builtins import builtin_names

STOCK = "image=ghcr.io/ggml-org/llama.cpp:server-cuda"


def recipe_of(line):
    """`RECIPE key=value ... -- flags`."""
    ours, _, theirs = line.partition(" -- ")
    name, *changes = shlex.split(ours)
    return load_recipe(name, changes, shlex.split(theirs))


def argv_of(line):
    recipe = recipe_of(line)
    return engine_for(recipe).launch(recipe).argv


def value_of(flag, line):
    argv = argv_of(line)
    assert argv.count(flag) == 1, argv
    return argv[argv.index(flag) + 1]


@pytest.mark.parametrize(
    ("line", "flag", "value"),
    [
        ("desktop-16gb -- -c 4096", "--ctx-size", "4096"),
        ("desktop-16gb -- -c 4096", "--fit-ctx", "4096"),
        ("desktop-16gb -- --ctx_size=4096", "--ctx-size", "4096"),
        ("desktop-16gb -- -c 0", "--ctx-size", "0"),
        ("desktop-16gb -- -tb 4", "--threads-batch", "4"),
        ("desktop-16gb -- --temperature 0.1", "--temp", "0.1"),
        ("desktop-16gb -- -fa -ngl all", "--n-gpu-layers", "999"),
        ("desktop-16gb -- -ot a=CPU -ot b=CPU", "--override-tensor", "a=CPU,b=CPU"),
        ("desktop-16gb -- --seed -1", "--seed", "-1"),
        ("desktop-16gb -- --port 9000 --host 127.0.0.1", "--host", "0.0.0.0"),
        ("desktop-16gb sampling=chat", "--presence-penalty", "1.5"),
        ("desktop-16gb sampling=non-thinking", "--reasoning", "off"),
        ("desktop-16gb speculative_tokens=2", "--spec-type", "draft-mtp"),
        ("desktop-16gb chat_template=/t/my.jinja", "--chat-template-file", "/etc/qwenstack/chat-template.jinja"),
        ("desktop-16gb model=/m/a-00002-of-00002.gguf", "--model", "/models/a-00001-of-00002.gguf"),
        (f"desktop-16gb {STOCK}", "--load-mode", "mlock"),
        (f"desktop-16gb {STOCK}-b11000 -- --mlock", "--load-mode", "mmap+mlock"),
        (f"desktop-16gb {STOCK}-v1.0.0 -- --no-mmap", "--load-mode", "none"),
        ("gb10-fp8 -- --gpu-memory-util 0.5", "--gpu-memory-utilization", "0.5"),
        ("gb10-fp8 memory_share=null", "--gpu-memory-utilization", "0.92"),
        ("gb10-fp8 -- --max-model-len 128k", "--max-model-len", "128000"),
        ("gb10-fp8 -- --max_model_len=128K", "--max-model-len", "131072"),
        ("gb10-fp8 -- --max-model-len auto", "--max-model-len", "auto"),
        ("gb10-fp8 -- -O3", "--optimization-level", "3"),
        ("gb10-fp8 -- --served-model-name x y", "--served-model-name", "x"),
    ],
)
def test_a_flag_appears_once_with_the_winning_value(line, flag, value):
    assert value_of(flag, line) == value


@pytest.mark.parametrize(
    ("line", "flag", "content"),
    [
        (
            "gb10-fp8 -- --speculative-config.num_speculative_tokens 3",
            "--speculative-config",
            {"num_speculative_tokens": 3},
        ),
        ("""gb10-fp8 -- -sc '{"method": "qwen3_next_mtp"}'""", "--speculative-config", {"method": "mtp"}),
        ("gb10-awq sampling=non-thinking", "--default-chat-template-kwargs", {"enable_thinking": False}),
        (
            "gb10-awq -- --default-chat-template-kwargs.a.b 1",
            "--default-chat-template-kwargs",
            {"enable_thinking": True, "a": {"b": 1}},
        ),
        ("gb10-fp8 sampling=coding", "--override-generation-config", {"temperature": 0.6, "top_k": 20}),
    ],
)
def test_json_flags_merge_with_fields(line, flag, content):
    assert json.loads(value_of(flag, line)).items() >= content.items()


@pytest.mark.parametrize(
    ("line", "present", "absent"),
    [
        ("gb10-awq", [], ["--quantization", "--dtype"]),
        ("gb10-fp8 speculative_tokens=0", ["--enable-prefix-caching"], ["--speculative-config"]),
        ("gb10-awq prefix_caching=null", ["--no-enable-prefix-caching"], ["--enable-prefix-caching"]),
        ("gb10-nvfp4 prefix_caching=null", ["--enable-prefix-caching"], []),
        ("gb10-nvfp4 prefix_caching=null speculative_tokens=2", ["--no-enable-prefix-caching"], []),
        ("gb10-fp8 -- --no-enable-prefix-caching", ["--no-enable-prefix-caching"], ["--enable-prefix-caching"]),
        ("gb10-fp8 -- --chat-template=-x", ["--chat-template=-x"], []),
        ("desktop-16gb engine_version=b9246 -- --load-mode mlock", ["--no-mmap", "--mlock"], ["--load-mode"]),
        ("desktop-16gb engine_version=b9246 image=mirror/llama:latest", ["--no-mmap", "--mlock"], ["--load-mode"]),
        (f"desktop-16gb {STOCK}", [], ["--no-mmap", "--mlock"]),
        ("desktop-16gb engine_version=b9246 -- --no-ui", ["--no-webui"], []),
        ("desktop-16gb -- -cmoe", ["--cpu-moe"], ["--n-cpu-moe"]),
        ("gb10-pair cluster.node=1", ["--headless", "--nnodes", "--master-addr"], []),
    ],
)
def test_flags_follow_the_version_and_the_settings(line, present, absent):
    argv = set(argv_of(line))
    assert (set(present) - argv, set(absent) & argv) == (set(), set())


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("gb10-awq quantization=awq -- --dtype bfloat16", "float16"),
        ("gb10-fp8 -- --quantization awq --dtype=bfloat16", "quantization=auto"),
        ("gb10-fp8 -- --gpu-memory-utilization 1.5", "at most 1"),
        ("gb10-fp8 -- --kv-cache-dtype turbo3", "fp8_e4m3"),
        ("gb10-fp8 model=/m/a.gguf", "llama.cpp"),
        ("gb10-fp8 model=unsloth/Qwen3.6-35B-A3B-GGUF", "llama.cpp"),
        ("gb10-fp8 context=300000", "context=262144"),
        ("gb10-fp8 -- --speculative-config {method:mtp}", "single quotes"),
        ("desktop-16gb cache_type_k=q9", "q8_0"),
        ("desktop-16gb -- -ctv turbo3", "turboquant"),
        (f"turboquant {STOCK}", "turboquant"),
        ("desktop-16gb -- -fa off", "flash_attention=on"),
        ("desktop-16gb model=/m/Qwen3.6-27B.gguf -- -c 300000", "context=262144"),
        ("desktop-16gb revision=dev", "qwenstack lock"),
        ("desktop-16gb -- -c", "needs a value"),
        ("desktop-16gb -- -c --metrics", "needs a value"),
        ("desktop-16gb -- context=4", "--set"),
    ],
)
def test_what_is_known_to_fail_is_refused_with_its_fix(line, fix):
    with pytest.raises(InputError, match=fix):
        render(recipe_of(line))


@pytest.mark.parametrize(
    ("line", "codes"),
    [
        ("gb10-nvfp4 -- --max-num-seq=4 --enforce-eagr", ["unknown-flag"]),
        ("gb10-awq quantization=awq image=vllm/vllm-openai:v0.35.0 -- --dtype bfloat16", []),
        ("gb10-awq image=vllm/vllm-openai:v0.35.0 -- --mamba-cache-mode align", ["flag-not-in-version"]),
        ("gb10-awq quantization=awq image=my/vllm -- --dtype bfloat16", ["unknown-version", "awq-dtype"]),
        ("gb10-awq -- --tool-call-parser hermes", ["tool-parser"]),
        ("turboquant image=my/fork", ["unknown-version"]),
        ("desktop-16gb image=my/fork cache_type_v=turbo3", ["unknown-version"]),
        ("turboquant cache_type_k=turbo3", ["turbo-upgrade"]),
        ("turboquant cache_type_k=q5_1", ["cache-pair"]),
        ("desktop-16gb parallel=4 context=300000", ["context-divided"]),
        ("desktop-16gb context=512k -- --rope-scaling yarn", []),
        ("desktop-16gb container.ulimits=null", ["mlock-limit"]),
    ],
)
def test_what_is_risky_only_warns(line, codes):
    assert [(finding.severity, finding.code) for finding in lint(recipe_of(line))] == [("warning", c) for c in codes]


def test_a_misspelt_flag_is_passed_on_with_the_nearest_name():
    assert "--ctx-size" in lint(recipe_of("cpu-demo -- --ctx-sise 4"))[0].fix
    assert value_of("--ctx-sise", "cpu-demo -- --ctx-sise 4") == "4"


@pytest.mark.parametrize(
    ("line", "codes"),
    [
        ("cpu-demo require_api_key=false", []),
        ("gb10-awq bind=0.0.0.0", []),
        ("cpu-demo bind=0.0.0.0 require_api_key=false", ["open-without-key"]),
    ],
)
def test_an_open_port_warns_unless_a_key_guards_it(line, codes):
    assert [finding.code for finding in exposure(recipe_of(line))] == codes


@pytest.mark.parametrize("name", [name for name in builtin_names() if not load_recipe(name).server])
def test_built_in_recipes_use_only_flags_of_their_version(name):
    recipe = load_recipe(name)
    engine = engine_for(recipe)
    version = engine.dialect.version(recipe)
    assert version.certain
    for word in engine.launch(recipe).argv:
        if word.startswith("--"):
            flag, negated = engine.dialect.catalog.find(word)
            assert flag.spelling(version.snapshot, negated=negated) == word


ODD_FLAGS = "-c -ot -fa --alias --mlock --metrics=x -sc -sc.a --speculative-config.a+ --model -O --served-model-name"
WORDS = st.sampled_from(f"{ODD_FLAGS} --port --x -y --x= --reasoning -ts --host -l 1 -1  {{}} é".split(" "))


@settings(max_examples=500)
@given(st.sampled_from(["cpu-demo", "gb10-awq"]), st.lists(WORDS, max_size=5))
def test_any_engine_flags_are_refused_or_survive_being_stored(name, words):
    try:
        recipe = load_recipe(name, (), words)
    except InputError as error:
        assert error.findings[0].fix
    else:
        launch = engine_for(recipe).launch
        assert launch(recipe_from_data(recipe.to_data(), "stored")) == launch(recipe)
