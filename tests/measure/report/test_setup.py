from pathlib import Path

import pytest

from qwenstack.loading import load_recipe
from qwenstack.measure.report.page import to_html
from qwenstack.measure.report.setup import legends, setup_of
from qwenstack.measure.report.spreadsheet import to_csv
from qwenstack.state.runs import Run, Subject
from tests.measure.report.samples import sample_runs


def bench_of(*settings, recipe="cpu-demo", **told):
    subject = Subject(name="mine", recipe=load_recipe(recipe, settings).to_data(), **told)
    return Run(kind="bench", subject=subject, speeds=sample_runs("a")[0].speeds)


@pytest.mark.parametrize(
    ("model", "told", "file", "quantisation"),
    [
        ("/data/Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf", "", "Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"),
        ("a/b-GGUF:IQ4_XS", "", "a/b-GGUF:IQ4_XS", "IQ4_XS"),
        ("a/b-GGUF", "/root/.cache/x/b.q8_0.gguf", "a/b-GGUF:b.q8_0.gguf", "Q8_0"),
        ("Qwen/Qwen3.6-35B-A3B-FP8", "", "Qwen/Qwen3.6-35B-A3B-FP8", "FP8"),
        ("/hub/models--a--b-AWQ-4bit/snapshots/0123", "/models", "a/b-AWQ-4bit", "AWQ 4BIT"),
        ("/data/fp8/model.gguf", "", "model.gguf", ""),
    ],
)
def test_the_model_file_and_its_quantisation(model, told, file, quantisation):
    setup = setup_of(bench_of(f"model={model}", model_file=told).subject)
    assert (setup["model file"], setup["quantisation"]) == (file, quantisation)


def test_the_version_is_the_images_and_the_servers_where_they_differ():
    image = "image=ghcr.io/ggml-org/llama.cpp:server-b9222"
    assert setup_of(bench_of(image).subject)["engine"] == "llama.cpp b9222"
    assert setup_of(bench_of(image, engine="llama.cpp b9300").subject)["engine"] == "llama.cpp b9222 (reports b9300)"


def test_a_legend_names_what_differs_and_nothing_else():
    runs = [bench_of("threads=2", "port=9001"), bench_of("port=9002")]
    assert list(legends(runs).values()) == [f"mine: threads=2 ({runs[0].id})", f"mine: threads unset ({runs[1].id})"]
    assert f"mine: threads=2 ({runs[0].id})</span>" in to_html(runs)
    runs = [bench_of("model=/m/a-Q4_0.gguf"), bench_of("model=/m/a-Q8_0.gguf", "engine_version=b7000")]
    assert legends(runs)[runs[1].id] == f"mine: a-Q8_0.gguf, llama.cpp b7000 ({runs[1].id})"


@pytest.mark.parametrize("write", [to_html, to_csv])
def test_a_shared_report_holds_no_home_folder_and_no_secret(write, monkeypatch):
    monkeypatch.setenv("HOME", "/srv/alice")
    monkeypatch.setenv("QWENSTACK_API_KEY", "open-sesame")
    text = f"{Path.home()}/a.gguf,/home/bob/b.jinja /mnt/c/Users/carol/c open-sesame"
    runs = sample_runs(text)
    runs[0].subject.recipe["flags"] = {"wandb-token": "unknown-to-this-shell"}
    shared = write(runs)
    assert "~/a.gguf,~/b.jinja ~/c" in shared
    assert not [word for word in ("alice", "bob", "carol", "sesame", "unknown-to") if word in shared]
