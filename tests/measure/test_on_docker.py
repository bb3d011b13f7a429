"""All four commands against real llama.cpp. No assertion depends on which settings are faster."""

import json
import signal
import subprocess
import sys

import pytest

from qwenstack.loading import load_recipe
from qwenstack.progress import silent
from qwenstack.runtime.daemon import connect
from qwenstack.stack import watch
from qwenstack.stack.pausing import paused
from qwenstack.state.paths import state_dir
from tests.rig.cli import QWENSTACK

SHORT = ("--prompt", "64", "--generate", "4", "--repeats", "2")


@pytest.fixture
def recipe(run, tmp_path, llama_image, small_model, stack_name, free_port):
    """The file of a running stack."""
    path = tmp_path / f"{stack_name}.yml"
    settings = {"image": llama_image, "model": str(small_model), "port": free_port, "context": 512, "threads": 1}
    path.write_text(json.dumps({"extends": "cpu-demo"} | settings))
    started = run("up", path)
    assert started.returncode == 0, started.stderr
    return path


def containers(engine, name):
    found = engine.api.containers(all=True, filters={"name": f"qwenstack-{name}"})
    return {container["Id"]: container["State"] for container in found}


def test_check_bench_and_report(run, engine, recipe, stack_name, llama_image, tmp_path):
    checked = run("check", stack_name, "--only", "chat,stream,recall,extraction", "--json")
    results = {check["name"]: check for check in json.loads(checked.stdout)["checks"]}
    assert [results[name]["status"] for name in ("chat", "stream", "extraction")] == ["pass", "pass", "skip"]
    # The model may miss markers, but the prompt fits the context and is read whole.
    assert 290 < int(results["recall"]["detail"].partition("prompt of ")[2].split()[0]) <= 512 - 160

    measured = json.loads(run("bench", stack_name, *SHORT, "--concurrency", "1", "--json").stdout)
    fresh, warm = measured["speeds"]["measurements"]
    assert 60 <= fresh["prompt_tokens"] <= 64 and fresh["completion_tokens"] == 4
    assert fresh["cached_tokens"] < 8 and warm["cached_tokens"] >= warm["prompt_tokens"] - 1
    assert fresh["server_generation_speed"]["mean"] > 0
    subject = measured["subject"]
    assert (subject["image_id"], subject["recipe"]["threads"]) == (engine.images.get(llama_image).id, 1)
    assert subject["host"]["cores"] >= 1
    speed = json.loads(run("fit", recipe, "--json").stdout)["speed"]
    mean = (fresh["generation_speed"]["mean"] + warm["generation_speed"]["mean"]) / 2
    assert (speed["run"], speed["decode_tps"]) == (measured["id"], pytest.approx(mean, rel=0.05))

    before = containers(engine, stack_name)
    native = run("bench", stack_name, "--native", *SHORT, "--json")
    if "no-llama-bench" in native.stdout:  # the official server image
        assert "llama.cpp:full" in native.stderr
    else:
        assert "--threads 1" in native.stderr
        assert [row["case"]["label"] for row in json.loads(native.stdout)["speeds"]["measurements"]] == [
            "pp64 tg0",
            "pp0 tg4",
        ]
    assert containers(engine, stack_name) == before

    assert run("report", stack_name, "--html", tmp_path / "page.html").returncode == 0
    assert "Throughput against latency" in (tmp_path / "page.html").read_text()


def test_a_paused_stack_may_be_slow_to_come_back(engine, recipe, stack_name, monkeypatch):
    # Looking at once stands in for a model that takes long to load.
    monkeypatch.setattr(watch, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(watch, "_POLL_SECONDS", 0.001)
    before = containers(engine, stack_name)
    with paused(connect(), stack_name, silent):
        assert set(containers(engine, stack_name).values()) == {"exited"}
    assert containers(engine, stack_name) == before


@pytest.mark.optin
def test_the_warm_case_meets_the_cache_of_a_hybrid_model(run, recipe, stack_name, shared_file, tmp_path):
    model = tmp_path / "hybrid.gguf"
    shape = ["--layers", "4", "--experts", "8"]
    subprocess.run([sys.executable, shared_file("tools/shape_model.py"), model, *shape], check=True)
    started = run("up", recipe, "--set", f"model={model}")
    assert started.returncode == 0, started.stderr
    once = ["--prompt", "200", "--generate", "2", "--repeats", "1", "--concurrency", "1"]
    _, warm = json.loads(run("bench", stack_name, *once, "--json").stdout)["speeds"]["measurements"]
    model.unlink()
    assert warm["cached_tokens"] > 0.9 * warm["prompt_tokens"]


def test_tune_survives_kill_and_ctrl_c_and_restores_the_stack(run, engine, recipe, stack_name, tmp_path):
    out = tmp_path / "tuned.yml"
    # llama-server itself refuses a priority of 9, which makes a real crash.
    tune = ["tune", recipe, "--goal", "prefill", *SHORT, "--only", "stream", "--space", "flags.prio=0,9", "-o", out]
    before = containers(engine, stack_name)
    last_good = next(state_dir().glob(f"stacks/*/{stack_name}/last-good.json"))
    good = last_good.read_text()

    def stop_at(words, how):
        with subprocess.Popen([*QWENSTACK, *map(str, tune)], stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(words) for line in process.stderr)
            process.send_signal(signal.SIGSTOP)
            busy = run("down", stack_name)
            process.send_signal(how)
            process.send_signal(signal.SIGCONT)
            said = process.stderr.read()
        assert "Another qwenstack command" in busy.stderr
        assert "Traceback" not in said
        (stored,) = state_dir().glob("runs/*.json")
        return json.loads(stored.read_text())["tuning"]["trials"]

    first, *_ = stop_at("trial 2:", signal.SIGKILL)
    assert first["status"] == "passed"
    assert containers(engine, stack_name).items() >= dict.fromkeys(before, "exited").items()

    stop_at("trial 3:", signal.SIGINT)
    assert containers(engine, stack_name) == before

    result = run(*tune, "--json")
    assert result.returncode == 0, result.stderr
    assert "resuming run" in result.stderr
    tuning = json.loads(result.stdout)["tuning"]
    assert tuning["trials"][0] == first
    statuses = {trial["point"]["flags.prio"]: trial["status"] for trial in tuning["trials"]}
    assert (statuses["9"], statuses["0"] in {"passed", "slower"}) == ("crashed", True)
    assert out.exists() == bool(tuning["winner"])
    assert not out.exists() or load_recipe(out).flags["prio"] == "0"
    assert (containers(engine, stack_name), last_good.read_text()) == (before, good)
