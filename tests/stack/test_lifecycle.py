"""up, down, restart, status and logs, on real Docker with real llama.cpp."""

import json
import subprocess
from dataclasses import replace

import openai
import pytest

import qwenstack
from qwenstack.engines.llamacpp import ENGINE
from qwenstack.runtime import stacks
from tests.rig.ports import unused_port


def ask(url, key):
    client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    return client.chat.completions.create(model="cpu-demo", messages=question, temperature=0, max_tokens=30)


def test_up_answers_a_second_up_changes_nothing_and_down_leaves_nothing(demo, run, llama_image, xdg_home):
    result = demo.started(f"image={llama_image}")
    assert result.stdout.startswith(f"url:   {demo.url}/v1\nmodel: cpu-demo\nkey:   `qwenstack key {demo.name}`")
    assert "s] ready" in result.stderr
    assert "Paris" in ask(f"{demo.url}/v1", demo.key).choices[0].message.content
    (first,) = demo.containers()

    demo.started(f"image={llama_image}")
    (second,) = demo.containers()
    assert (second.id, second.attrs["State"]["StartedAt"]) == (first.id, first.attrs["State"]["StartedAt"])
    status = demo.status()
    assert (status["state"], status["uptime_seconds"] > 0, status["activity"]["context_tokens"] > 0) == (
        "ready",
        True,
        True,
    )
    assert "model loaded" in run("logs", demo.name).stdout

    assert run("restart", demo.name).returncode == 0
    (third,) = demo.containers()
    assert third.id == first.id and third.attrs["State"]["StartedAt"] != first.attrs["State"]["StartedAt"]

    assert run("down", demo.name).returncode == 0
    assert demo.leftovers(xdg_home) == []
    assert run("down", demo.name).returncode == 0


def test_a_stack_from_plain_compose_is_adopted_with_its_text_and_its_key(demo, run, tmp_path):
    text = """$HOME "é" it's {"a": 1}"""
    settings = [f"env.TEXT={text}", f"flags.reasoning-budget-message={text}"]
    run("render", *demo.arguments(*settings), "-o", tmp_path / "c.yml", check=True)
    subprocess.run(["docker", "compose", "-f", tmp_path / "c.yml", "up", "-d"], check=True, capture_output=True)
    started, key = demo.await_container(), demo.key
    assert text in started.attrs["Config"]["Cmd"] and f"TEXT={text}" in started.attrs["Config"]["Env"]
    assert demo.status()["state"] in {"starting", "ready"}
    demo.started(*settings)
    (adopted,) = demo.containers()
    assert (text in adopted.attrs["Config"]["Cmd"], demo.key) == (True, key)


def test_stacks_run_side_by_side_through_the_python_api(demo, run):
    names = [f"{demo.name}-{letter}" for letter in "ab"]
    recipes = [qwenstack.load_recipe("cpu-demo", [*demo.settings, f"port={unused_port()}"], name=n) for n in names]
    first, second = map(qwenstack.up, recipes)
    clash = demo.up(f"port={first.port}")
    assert (clash.returncode, f"the stack {names[0]}" in clash.stderr) == (1, True)
    assert qwenstack.down(first.name) == first.name
    assert [found.state for found in qwenstack.status(second.name)] == ["ready"]
    assert run("status", first.name).returncode == 1


def test_a_crash_loop_is_stopped_and_shown(demo):
    result = demo.up("env.BEFORE=echo last words; exit 3")
    assert (result.returncode, "last words" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    assert [found.status for found in demo.containers()] == ["exited"]
    assert demo.status()["state"] == "failed"


def test_a_start_that_makes_no_progress_ends(demo):
    result = demo.up("env.BEFORE=while sleep 0.2; do echo still here; done", "health.start_period=2")
    assert (result.returncode, "no progress for 2 s" in result.stderr) == (1, True), result.stderr


def test_a_download_that_moves_outlasts_the_start_period(demo, engine, llama_image):
    process = demo.up_until("starting", "env.BEFORE=until [[ -e /go ]]; do sleep 0.1; done", "health.start_period=6")
    container = demo.await_container()
    trickle = f"for i in {{1..45}}; do head -c 30000 /dev/zero >/dev/udp/{demo.name}/9; sleep 0.2; done"
    engine.containers.run(
        llama_image, ["-c", trickle], entrypoint="bash", network=f"qwenstack-{demo.name}_default", remove=True
    )
    container.exec_run("touch /go")
    said = process.stderr.read()
    assert (process.wait(), "s] download" in said) == (0, True), said


def test_a_gpu_recipe_that_ends_up_on_the_cpu_fails(demo, monkeypatch):
    """The GPU alone is faked: Docker is not asked for one, and the stack is read as if it had been."""
    read = stacks._read
    monkeypatch.setattr(stacks, "_read", lambda *found: replace(read(*found), uses_gpu=True))
    with pytest.raises(qwenstack.QwenstackError, match="fell back to the CPU"):
        qwenstack.up(qwenstack.load_recipe("cpu-demo", demo.settings, name=demo.name))
    assert [found.status for found in demo.containers()] == ["exited"]


def test_a_failed_change_brings_the_last_good_recipe_back(demo):
    demo.started()
    result = demo.up(
        "context=512", options=["--json", "--", "--no-such-flag"], env={"QWENSTACK_PORT": str(unused_port())}
    )
    assert result.returncode == 1
    assert [finding["code"] for finding in json.loads(result.stdout)["findings"]][-1] == "rolled-back"
    assert [demo.status()[key] for key in ("state", "context", "url")] == ["ready", 1024, demo.url]


def test_rollback_returns_to_the_old_image_when_its_tag_has_moved(demo, engine, scripted_image, base_image):
    tag = f"qwenstack-rig/{demo.name}:{scripted_image.rpartition(':')[2]}"
    engine.api.tag(scripted_image, tag)
    try:
        demo.started(f"image={tag}")
        engine.api.tag(base_image, tag)
        result = demo.up(f"image={tag}")
        assert (result.returncode, "Rolled back" in result.stderr) == (1, True), result.stderr
        assert [found.image.id for found in demo.containers()] == [engine.images.get(scripted_image).id]
    finally:
        engine.images.remove(tag, force=True)


def test_adapt_walks_down_until_the_engine_starts(demo):
    needs_less = """[[ " $* " == *" --ctx-size 8192 "* ]] && { echo 'cudaMalloc failed: out of memory'; exit 1; }"""
    result = demo.started("context=8192", f"env.BEFORE={needs_less}", options=["--adapt"])
    assert "gave up" in result.stderr.lower()
    assert demo.status()["context"] < 8192


def test_a_missing_model_is_an_error_and_never_a_new_folder(demo, run, tmp_path):
    missing = tmp_path / "gone" / "m.gguf"
    result = demo.up(f"model={missing}")
    assert (result.returncode, f"{missing} does not exist" in result.stderr) == (2, True)
    run("render", *demo.arguments(f"model={missing}"), "-o", tmp_path / "c.yml", check=True)
    assert subprocess.run(["docker", "compose", "-f", tmp_path / "c.yml", "up", "-d"], capture_output=True).returncode
    assert not missing.parent.exists()


def test_an_image_that_cannot_be_had_is_named(demo):
    result = demo.up(f"image=127.0.0.1:{unused_port()}/llama:server-b9222")
    assert (result.returncode, "cannot be pulled" in result.stderr, demo.containers()) == (1, True, [])


@pytest.mark.parametrize(
    ("log", "devices", "fell_back"),
    [
        ("load_tensors:        CUDA0 model buffer size = 20481.34 MiB", None, False),
        ("ggml_cuda_init: failed to initialize CUDA: forward compatibility was attempted", None, True),
        ("model loaded", "Available devices:\n  CUDA0: NVIDIA H100 (81079 MiB, 59000 MiB free)\n", False),
        ("model loaded", "Available devices:\n  BLAS: OpenBLAS (0 MiB, 0 MiB free)\n", True),
    ],
)
def test_cpu_fallback_is_told_from_the_log_or_the_device_list(log, devices, fell_back):
    assert bool(ENGINE.vitals.cpu_fallback(log, lambda _: devices)) == fell_back
