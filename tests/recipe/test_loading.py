import codecs
import resource
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack import InputError, load_recipe, render
from qwenstack.loading import recipe_from_data, recipe_text, with_changes
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.schema import Recipe

CLEAN = "extends: gb10-fp8\ncontext: 131072\nport: 9001\nprefix_caching: true\nkv_cache_type: fp8\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, *settings):
        path = tmp_path / "mine.yml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_recipe(path, settings)

    return write_and_load


def refusal(action, *arguments):
    with pytest.raises(InputError) as caught:
        action(*arguments)
    return str(caught.value)


def test_three_lines_are_a_whole_recipe(load):
    recipe = load("extends: gb10-fp8\ncontext: 128k\nport: 9001\n")
    assert (recipe.name, recipe.context, recipe.port, recipe.memory_share) == ("mine", 131072, 9001, 0.7069)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.upper(),
        CLEAN.replace("_", "-"),
        CLEAN.replace("\n", "  \t\n"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace(": ", ":\t"),
        f"```yaml\n{CLEAN}container:\n\tipc: host\n```\n",
        f"---\n# mine\nversion: 1\n{CLEAN}flags:\n  # none yet\n---\n",
        *(CLEAN.replace("131072", count) for count in ("128k", "128K", "131,072", "131_072", "131 072", '"131072"')),
        *(CLEAN.replace("true", word) for word in ("yes", "on", "True", "ON")),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("extends: cpu-demo\n\ncontxt: 1", ["mine.yml:3", "contxt", "Did you mean context?"]),
        ("extends: cpu-demo\ncontainer:\n  shm_sise: 1g", ["mine.yml:3", "Did you mean shm_size?"]),
        ("extends: cpu-demo\nshm_size: 1g", ["container.shm_size"]),
        ("extends: gb10-fp8\nmax_model_len: 1", ["Did you mean context?"]),
        ("extends: cpu-demo\nport: 1\nport: 2", ["mine.yml:3", "already set on line 2"]),
        ("extends: cpu-demo\nport: 1\nPort: 2", ["twice"]),
        ("extends: cpu-demo\nport: 70000", ["mine.yml:2", "65535"]),
        ("extends: cpu-demo\nPort: eighty", ["mine.yml:2", "whole number", "eighty"]),
        ("extends: cpu-demo\nport:", ["mine.yml:2", "no value"]),
        ("extends: gb10-fp8\ncontext: 131.072", ["ambiguous", "131072"]),
        ("extends: gb10-fp8\nmemory_share: 70", ["write 0.7"]),
        ("extends: gb10-fp8\ncache_type_k: q8_0", ["mine.yml:2", "kv_cache_type"]),
        ("extends: gb10fp8", ["mine.yml:1", "Did you mean gb10-fp8?"]),
        ("extends: mine.yml", ["circle"]),
        ("version: 2\nextends: cpu-demo\nnew_key: 1", ["version 1, not 2", "Upgrade"]),
        ("extends: cpu-demo\nenv:\n  A: 1\n\tB: 2", ["mine.yml:4", "not valid YAML"]),
        ("extends: cpu-demo\n---\nport: 1", ["second YAML document"]),
        ("", ["no `key: value`"]),
        ("port: 1", ["no known engine"]),
        ("engine: vllm", ["image is missing", "model is missing"]),
        ("services: {}", ["qwenstack import"]),
        ("extends: cpu-demo\nmodel: D:\\gguf\\a.gguf", ["/mnt/d/gguf/a.gguf"]),
        ("extends: cpu-demo\ncontext: 1\nflags: {c: 2}", ["both by its key and by an engine flag"]),
        (b"extends: cpu-demo\n# caf\xe9", ["mine.yml:2", "UTF-8"]),
    ],
)
def test_a_mistake_is_named_with_its_place(load, content, expected):
    message = refusal(load, content)
    assert [words for words in expected if words not in message] == [], message


ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "limit"),
    [("#" * 70_000, "64 KiB"), ("a: " + "[" * 30_000, "20 levels"), (ALIAS_BOMB, "4000 values")],
    ids=["size", "nesting", "aliases"],
)
def test_input_past_a_limit_is_refused_in_little_memory(run, tmp_path, content, limit):
    def cap_memory():
        if hasattr(resource, "prlimit"):  # only Linux enforces it
            resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    (tmp_path / "big.yml").write_text(content)
    result = run("render", tmp_path / "big.yml", preexec_fn=cap_memory)
    assert (result.returncode, limit in result.stderr) == (2, True), result.stderr


def test_an_endless_file_is_refused():
    assert "limit" in refusal(load_recipe, "/dev/zero")


def test_extends_has_a_depth_limit(tmp_path):
    for level in range(12):
        (tmp_path / f"{level}.yml").write_text(f"extends: {f'{level - 1}.yml' if level else 'cpu-demo'}")
    assert load_recipe(tmp_path / "9.yml").port == 8080
    assert "10 levels" in refusal(load_recipe, tmp_path / "11.yml")


def test_paths_start_at_the_file_and_the_home_folder_stays_a_variable(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for written in (
        "./my models/a.gguf",
        "~/my models/a.gguf",
        f"{tmp_path}/my models/a.gguf",
        "$HOME/my models/a.gguf",
    ):
        recipe = load(f"extends: cpu-demo\nmodel: {written}")
        assert (Path(recipe.model).expanduser(), recipe.model_file) == (tmp_path / "my models/a.gguf", None)
        home = "${HOME}" if written[0] in "~$" else tmp_path
        assert f"{home}/my models" in render(recipe)


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("a/b", None),
        ("a/b:Q4_K_M", "Q4_K_M"),
        ("https://huggingface.co/a/b/resolve/main/x.gguf?download=true", "x.gguf"),
    ],
)
def test_hub_models_are_read_in_each_spelling(written, file):
    recipe = load_recipe("cpu-demo", [f"model={written}"])
    assert (recipe.model, recipe.model_file) == ("a/b", file)


def test_later_layers_win_whichever_way_a_setting_is_spelt(load):
    content = "extends: cpu-demo\nflags: {ctx-size: 1024, n-gpu-layers: auto}"
    assert load(content).context == 1024
    recipe = load(content, "context=2048", "gpu_layers=3")
    assert (recipe.context, recipe.gpu_layers, recipe.flags) == (2048, 3, {"metrics": True})
    assert load_recipe("cpu-demo", ["context=2048"], ["-c", "512"]).context == 512


def test_null_removes_and_mappings_merge():
    recipe = load_recipe("gb10-fp8", ["container.ulimits.memlock=null", "flags.trust-remote-code=null", "env.A=b: c"])
    assert recipe.container.ulimits == {"stack": 67108864}
    assert "trust-remote-code" not in recipe.flags
    assert (recipe.env["A"], recipe.env["OMP_NUM_THREADS"]) == ("b: c", "4")


def test_scalars_keep_the_text_that_was_typed(load):
    recipe = load("extends: gb10-fp8\nengine_version: 0.20\nenv: {A: 010, B: no, C: 1.10}")
    assert (recipe.engine_version, [recipe.env[name] for name in "ABC"]) == ("0.20", ["010", "no", "1.10"])


def test_one_setting_selects_our_gb10_layer():
    recipe = load_recipe("gb10-nvfp4", ["build=vllm-gb10"])
    assert recipe.image == "qwenstack/vllm-gb10:v0.28.0"
    assert with_changes(recipe, {"image": "other:v0.28.0"}).build is None


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        (["env.HF_TOKEN=planted-value"], []),
        (["env.LLAMA_API_KEY=planted-value"], []),
        (["env.PROXY=http://me:planted-value@proxy"], []),
        ([], ["--api-key", "planted-value"]),
        ([], ["--api_key=planted-value"]),
        ([], ["-hft", "planted-value"]),
    ],
)
def test_secrets_are_refused_without_being_repeated(settings, flags):
    message = refusal(load_recipe, "cpu-demo", settings, flags)
    assert "xport" in message
    assert "planted-value" not in message


@pytest.mark.parametrize("name", builtin_names())
def test_a_resolved_recipe_loads_back_unchanged(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "shown.yml").write_text(recipe_text(recipe.to_data()))
    assert load_recipe(tmp_path / "shown.yml") == recipe == recipe_from_data(recipe.to_data(), "stored")


VALUES = st.recursive(
    st.one_of(
        st.none(), st.booleans(), st.integers(-2, 5000), st.text(max_size=8), st.sampled_from(["~x/", "a/b", "{}"])
    ),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(st.sampled_from(["c", "ot", "model", "sc", "mounts", "source", "alias", "node", "x.y"]), inner),
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(
    st.sampled_from(["cpu-demo", "gb10-pair"]),
    st.dictionaries(st.sampled_from(list(Recipe.model_fields)), VALUES, max_size=2),
)
def test_any_value_under_any_key_renders_or_is_refused(tmp_path, base, data):
    Path(tmp_path / "odd.yml").write_text(recipe_text({"extends": base} | data))
    try:
        assert "services:" in render(load_recipe(tmp_path / "odd.yml"))
    except InputError as error:
        assert all(finding.fix for finding in error.findings)


@settings(max_examples=300)
@given(st.text(" \n\t-:[]{}&*!|>'\"#%?,<ax1\\", max_size=24))
def test_any_text_loads_or_is_refused(load, text):
    try:
        assert load("extends: cpu-demo\n" + text).engine == "llamacpp"
    except InputError as error:
        assert "mine.yml" in str(error)
