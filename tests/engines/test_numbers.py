import pytest

from qwenstack.engines import all_engines, lint
from qwenstack.engines.numbers import _kinds
from qwenstack.loading import load_recipe


def found(recipe, *settings, flags=()):
    return [each for each in lint(load_recipe(recipe, settings, flags)) if each.code == "misread-number"]


@pytest.mark.parametrize(
    ("recipe", "setting", "fix"),
    [
        ("cpu-demo", "flags.temp=0,6", "Write 0.6"),
        ("cpu-demo", "flags.repeat_penalty=1,05", "Write 1.05"),
        ("cpu-demo", "flags.top-p=95%", "Write 0.95"),
        ("cpu-demo", "flags.predict=8k", "Write 8192"),
        ("cpu-demo", "flags.reasoning-budget=10_000", "Write 10000"),
        ("cpu-demo", "flags.timeout=1e3", "Write a whole number"),
        ("cpu-demo", "flags.keep=1.000", "Write a whole number"),
        ("cpu-demo", "flags.seed=0x10", "Write a whole number"),
        ("cpu-demo", "flags.rope-freq-base=10,000", "Write a plain number"),
        ("cpu-demo", "flags.logit-bias=15043-0,5", "Write 15043-0.5"),
        ("cpu-demo", "flags.fit-target=1g,2g", "Write whole numbers"),
        ("cpu-demo", "env.LLAMA_ARG_N_PREDICT=2k", "Write 2048"),
        ("gb10-fp8", "flags.cpu-offload-gb=1,5", "Write 1.5"),
        ("gb10-fp8", "flags.override-generation-config.temperature=0,6", "Write 0.6"),
    ],
)
def test_a_number_that_would_be_misread_is_refused_with_its_spelling(recipe, setting, fix):
    (finding,) = found(recipe, setting)
    assert finding.severity == "error"
    assert finding.fix.startswith(fix)


def test_a_decimal_comma_in_yaml_braces_is_refused(tmp_path):
    (file := tmp_path / "r.yml").write_text("extends: gb10-fp8\nflags:\n  override-generation-config: {top_p: 0,9}\n")
    assert [(each.severity, each.fix) for each in found(file)] == [("error", "Write 0.9")]


def test_a_flag_of_unknown_kind_only_warns():
    assert [each.severity for each in found("cpu-demo", "flags.some-fork-flag=0,5")] == ["warning"]


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("desktop-16gb", "-ts 0,6 --fit-target 1024,512 --tags 1,2 --device CUDA0,CUDA1 -ngld auto"),
        ("cpu-demo", "--temp .6 --min-p 1e-2 --seed -1 --top-k 20.0 -l 15043-inf -l 2+1.5 --cpu-mask 0x0f"),
        ("gb10-fp8", "--cudagraph-capture-sizes 1 2 --kv-cache-memory-bytes 2.5G --device-ids 0,1"),
    ],
)
def test_lists_and_plain_numbers_pass(recipe, flags):
    assert found(recipe, flags=flags.split()) == []


def test_every_listed_flag_is_in_its_catalog():
    for engine in (each for each in all_engines() if each.has("dialect")):
        assert set(_kinds(engine.folder)) <= set(engine.dialect.catalog.flags)


@pytest.mark.optin
def test_the_real_llama_server_reads_each_flag_as_listed(engine, llama_image):
    llama = next(each for each in all_engines() if each.name == "llamacpp")
    kinds = {
        name: kind
        for name, kind in _kinds(llama.folder).items()
        if kind in {"whole", "decimal"} and llama.dialect.catalog.flags[name].spelling("b9222")
    }
    script = 'for f; do /app/llama-server --$f x 2>&1 | grep -oE "sto[a-z]+$" || echo none; done'
    said = engine.containers.run(llama_image, ["-c", script, "sh", *kinds], entrypoint="sh", remove=True)
    readers = {"stoi": "whole", "stoul": "whole", "stof": "decimal"}
    assert dict(zip(kinds, map(readers.get, said.decode().split()), strict=True)) == kinds
