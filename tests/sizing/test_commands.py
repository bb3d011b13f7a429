import json
import os
import subprocess

import pytest

from qwenstack.facts.host import MIB
from qwenstack.loading import load_recipe
from tests.host.fake_smi import install
from tests.hub.fixtures import cli
from tests.rig.cli import QWENSTACK
from tests.sizing.gguf_maker import Design, make_model

__all__ = ["cli"]


def test_json_sums_over_devices(run, shapes):
    flags = ["-c", "131072", "-ctk", "q8_0", "-ctv", "turbo4", "-ncmoe", "4"]
    result = run("fit", "turboquant", f"--set=model={shapes['moe']}", "--gpu=10", "--gpu=v100", "--json", "--", *flags)
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["fits"], answer["kv_cache_bytes"]) == (0, True, 1020 * MIB)
    assert [device["kind"] for device in answer["devices"]] == ["gpu", "gpu", "ram"]
    for key in ("weights_bytes", "kv_cache_bytes", "recurrent_state_bytes", "compute_bytes"):
        assert answer[key] == sum(device[key] for device in answer["devices"]) > 0


def test_a_terminal_without_unicode_gets_plain_bars():
    reader, terminal = os.openpty()
    argv = [*QWENSTACK, "fit", "cpu-demo", "--gpu", "none", "--ram", "8"]
    with os.fdopen(reader, "rb") as screen, os.fdopen(terminal, "wb") as stdout:
        subprocess.run(argv, stdout=stdout, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
        assert b"##" in screen.read1()


def test_what_does_not_fit_exits_1_with_bars_and_a_fix(run):
    result = run("fit", "turboquant", "--gpu", "RTX 4080", "--ram", "32GB")
    assert (result.returncode, result.stderr) == (1, "")
    for words in ("█████", "KV cache", "recurrent state", "headroom", "Does not fit", "--set cpu_experts="):
        assert words in result.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--gpu", "rtx309"], "rtx3090"),
        (["--gpu", "0"], "too small"),
        (["--gpu", "nan"], "neither a size"),
        (["--gpu", "16384"], "neither a size"),
        (["--gpu", "gb10", "--gpu", "16"], "cannot be combined"),
        (["--gpu", "16", "--ram", "lots"], "--ram 64"),
        (["--gpu", "16", "--set", "model=/no/such.gguf"], "no such file"),
    ],
)
def test_bad_input_exits_2(cli, options, words):
    result = cli("fit", "desktop-16gb", *options)
    assert (result.returncode, words in result.stderr) == (2, True)


def test_an_unknown_architecture_or_a_pipe_gets_no_estimate(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe.gguf")
    make_model(tmp_path / "odd.gguf", Design("rwkv7"))
    for name, code in (("odd", "unknown-architecture"), ("pipe", "model-path-wrong")):
        result = cli("fit", "desktop-16gb", "--gpu=16", f"--set=model={tmp_path}/{name}.gguf", "--json")
        assert (result.returncode, json.loads(result.stdout)["findings"][0]["code"]) == (2, code)


def test_a_gpu_of_unknown_size_is_not_said_to_fit(cli, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "exit 9")
    result = cli("fit", "dense-27b", "--ram", "64")
    assert (result.returncode, "--gpu 16" in result.stderr, result.stdout) == (1, True, "")


def test_init_writes_a_recipe_that_fits_and_replaces_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hardware = ["--gpu", "10", "--gpu", "16", "--ram", "47"]
    assert cli("init", *hardware).returncode == 0
    assert len(load_recipe("qwenstack.yml").tensor_split) == 2
    assert cli("fit", "qwenstack.yml", *hardware).returncode == 0
    assert cli("init", "--gpu", "gb10").returncode == 2
    assert "qwen38-27b-24gb" in (tmp_path / "qwenstack.yml").read_text()
    assert json.loads(cli("init", "--gpu", "gb10", "--force", "--json").stdout)["extends"] == "qwen38-flash-spark"
    assert load_recipe("qwenstack.yml").served_name == "qwen3.8-flash-next"
