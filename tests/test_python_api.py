"""The exported functions, and that they agree with the commands."""

import json

import pytest

import qwenstack
from qwenstack.preparing.pins import asked_by
from qwenstack.state.pins import Pin, lock_path, write_pins

SPLIT = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]
DIGEST = "example/server@sha256:" + "a" * 64
LOG = (
    "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 900.00 MiB on device 0: cudaMalloc failed: out of memory\n"
)


@pytest.mark.parametrize(
    ("files", "named", "loaded"),
    [(["m.gguf", "mmproj.gguf"], "", "m.gguf"), (SPLIT, "", SPLIT[0]), (SPLIT, SPLIT[0], SPLIT[0])],
    ids=["folder", "split folder", "split file"],
)
def test_a_local_model_renders_as_on_the_command_line(run, tmp_path, files, named, loaded):
    for name in files:
        (tmp_path / name).touch()
    setting = f"model={tmp_path / named}"
    printed = run("render", "cpu-demo", "--set", setting, check=True).stdout
    assert loaded in printed
    assert qwenstack.render(qwenstack.prepare("cpu-demo", [setting])) == printed
    assert qwenstack.render(qwenstack.load_recipe("cpu-demo", [setting])) == printed


def test_prepare_applies_the_lock_and_load_recipe_does_not(run, tmp_path):
    (source := tmp_path / "mine.yml").write_text("extends: cpu-demo\n")
    written = qwenstack.load_recipe(source)
    write_pins(lock_path(source), {"image": Pin(asked=asked_by(written, "image"), pinned={"image": DIGEST})})
    printed = run("render", source, check=True).stdout
    assert DIGEST in printed
    assert qwenstack.render(qwenstack.prepare(source)) == qwenstack.render(qwenstack.prepare(str(source))) == printed
    assert qwenstack.load_recipe(source) == written


def test_addons_and_nodes_render_as_on_the_command_line(run):
    with_webui = qwenstack.prepare("cpu-demo", addons=["webui"], name="mine")
    assert qwenstack.render(with_webui) == run("render", "cpu-demo", "--with", "webui", "--name", "mine").stdout
    assert qwenstack.render(qwenstack.prepare("gb10-pair", node=1)) == run("render", "gb10-pair", "--node", 1).stdout


def test_fit_takes_a_name_or_a_recipe(run):
    small = qwenstack.fit("dense-27b", gpus=[12], ram=64)
    assert isinstance(small, qwenstack.FitReport)
    printed = json.loads(run("fit", "dense-27b", "--gpu", 12, "--ram", 64, "--json").stdout)
    assert small.fits is printed["fits"] is False
    assert [vars(finding) for finding in small.findings] == printed["findings"]
    assert qwenstack.fit(qwenstack.prepare("dense-27b", ["context=8k"]), gpus="rtx3090").fits


def test_diagnose_takes_a_path_or_text(run, tmp_path):
    (log := tmp_path / "server.log").write_text(LOG)
    found = qwenstack.diagnose(log)
    assert found[0].severity == "error"
    assert found == qwenstack.diagnose(str(log)) == qwenstack.diagnose(text=LOG)
    assert [vars(finding) for finding in found] == json.loads(run("diagnose", log, "--json").stdout)["findings"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("check", {"only": "nothing"}),
        ("check", {"recall": 0}),
        ("bench", {"prompt": []}),
        ("bench", {"concurrency": [0]}),
        ("bench", {"repeats": 0}),
        ("bench", {"native": True}),
    ],
)
def test_bad_options_are_refused_before_any_request(free_port, name, options):
    with pytest.raises(qwenstack.InputError):
        getattr(qwenstack, name)(f"http://127.0.0.1:{free_port}", **options)


def test_a_real_stack_is_checked_measured_and_diagnosed(demo_settings, stack_name, free_port):
    recipe = qwenstack.prepare(
        "cpu-demo", [*demo_settings, f"port={free_port}", "context=512", "threads=1"], name=stack_name
    )
    stack = qwenstack.up(recipe)
    for target in (stack, recipe, stack_name, stack.url):
        checked = qwenstack.check(target, only="stream", quick=True)
        assert isinstance(checked, qwenstack.Run)
        assert [(result.name, result.status) for result in checked.checks] == [("stream", "pass")]
        assert checked.subject.image_id == (None if target == stack.url else stack.image_id)

    benched = qwenstack.bench(stack, prompt=[64], depth=0, concurrency=1, generate=4, repeats=1, warm=False)
    (measured,) = benched.speeds.measurements
    assert (measured.case.label, measured.completion_tokens, benched.failures) == ("pp64 tg4", 4, [])
    assert qwenstack.diagnose(stack) == qwenstack.diagnose(stack_name)
    assert all(finding.severity != "error" for finding in qwenstack.diagnose(recipe))
