"""An engine is one folder: those in `third` are put on the package's path, and nothing else knows of them."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.sizing.gguf_maker import QWEN3_SMALL, make_model

THIRD = Path(__file__).with_name("third")
WITH_TOY = f"import qwenstack.engines as e; e.__path__.append({str(THIRD)!r}); import qwenstack.__main__"


def run_with_toy(*arguments):
    argv = [sys.executable, "-c", WITH_TOY, *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def toy_recipe(folder, model, image="toy/server:1.0", **fields):
    data = {"engine": "toy", "image": image, "model": str(model), "context": 1024, "container": {"gpus": "none"}}
    (folder / "mine.yml").write_text(json.dumps(data | fields))
    return folder / "mine.yml"


@pytest.fixture
def recipe(tmp_path):
    model = make_model(tmp_path / "small.gguf", QWEN3_SMALL)
    yield toy_recipe(tmp_path, model)
    model.unlink()


def test_it_renders_with_its_own_flags_port_and_key(recipe):
    service = YAML(typ="safe").load(run_with_toy("render", recipe, "--", "-w", "2048").stdout)["services"]["engine"]
    assert service["command"] == ["--weights", "/toy.gguf", "--label", "mine", "--window", "2048"]
    assert (service["ports"][0].endswith(":7000"), "TOY_KEY" in service["environment"]) == (True, True)


@pytest.mark.parametrize(
    ("change", "code"),
    [("flags.wrokers=2", "unknown-flag"), ("memory_share=0.5", "wrong-engine")],
)
def test_it_lints_by_its_own_flags_and_keys(recipe, change, code):
    shown = json.loads(run_with_toy("show", recipe, "--set", change, "--json").stdout)
    assert [finding["code"] for finding in shown["findings"]] == [code]


def test_it_fits_by_its_own_arithmetic_and_shrinks_by_its_own_axes(recipe):
    report = json.loads(run_with_toy("fit", recipe, "--set", "context=8k", "--ram", "7", "--json").stdout)
    assert (report["fits"], report["kv_cache_bytes"]) == (False, 8 << 30)
    assert [step["changes"] for step in report["suggestions"]] == [{"context": 4096}]


def test_it_tunes_its_own_knobs(engine, llama_image, small_model, stack_name, free_port, tmp_path, monkeypatch):
    image = "qwenstack-rig/toy:1.0"
    engine.images.build(path=str(THIRD / "toy"), buildargs={"BASE": llama_image}, tag=image, rm=True)
    recipe = toy_recipe(tmp_path, small_model, image, name=stack_name, port=free_port, threads=1)
    short = ["--prompt", "64", "--generate", "4", "--repeats", "2", "--only", "stream", "-o", tmp_path / "tuned.yml"]
    with socket.create_server(("127.0.0.1", 0)) as taken:  # a candidate keeps its own port, whatever is exported
        monkeypatch.setenv("QWENSTACK_PORT", str(taken.getsockname()[1]))
        result = run_with_toy("tune", recipe, *short, "--json")
    assert result.returncode == 0, result.stderr
    first, second, *_ = json.loads(result.stdout)["tuning"]["trials"]
    assert (first["point"], second["point"]) == ({"context": "1024"}, {"context": "512"})
    assert min(first["speed"]["mean"], second["speed"]["mean"]) > 0


@pytest.mark.parametrize("asked", [["fit", "--ram", "8"], ["show", "--set", "flags.x=1"], ["show", "--", "-x"]])
def test_what_needs_a_missing_part_is_not_available(recipe, asked):
    result = run_with_toy(asked[0], recipe, "--set", "engine=bare", *asked[1:])
    assert (result.returncode, "is not available for Bare." in result.stderr) == (2, True)


def test_the_core_alone_starts_a_stack(llama_image, small_model, stack_name, free_port, tmp_path):
    recipe = toy_recipe(tmp_path, small_model, llama_image, engine="bare", name=stack_name, port=free_port)
    started = run_with_toy("up", recipe)
    assert started.returncode == 0, started.stderr
    assert " ready " in run_with_toy("status", stack_name).stdout
    assert "is not available for Bare." in run_with_toy("bench", stack_name, "--native").stderr
