"""Real llama.cpp under plain Compose, frozen or merely busy."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests

from tests.rig.freezing import ENGINE, await_restart, await_watch, freeze_thread

KEY = "a-key-for-the-watch"
HEADERS = {"Authorization": f"Bearer {KEY}"}


def started_by_compose(demo, tmp_path, monkeypatch, *settings):
    monkeypatch.setenv("QWENSTACK_API_KEY", KEY)
    file = tmp_path / "compose.yml"
    demo.run("render", *demo.arguments("health.interval=1", *settings), "-o", file, check=True)
    subprocess.run(["docker", "compose", "-f", file, "up", "--detach", "--wait"], check=True)
    return demo.await_container()


def complete(demo, prompt, tokens=1):
    body = {"prompt": prompt, "n_predict": tokens, "ignore_eos": True}
    return requests.post(f"{demo.url}/completion", json=body, headers=HEADERS, timeout=300).json()


def test_a_hang_behind_a_healthy_port_ends_in_a_restart_that_status_explains(demo, tmp_path, monkeypatch):
    container = started_by_compose(demo, tmp_path, monkeypatch, "health.hang_after=4")
    freeze_thread(container)
    assert requests.get(f"{demo.url}/health", timeout=5).ok
    await_watch(container, "lora-adapters")
    assert KEY not in json.dumps([container.top(ps_args="axww"), container.attrs["Config"]["Healthcheck"]])
    assert "unhealthy" in await_restart(container)
    prompt = "one two three four " * 5
    first, second = complete(demo, prompt)["timings"], complete(demo, prompt + "five")["timings"]
    status = demo.status()
    assert (status["state"], status["restarts"], status["last_death"]["code"]) == ("ready", 1, "engine-hung")
    cached = second["cache_n"] / (first["prompt_n"] + second["prompt_n"] + second["cache_n"])
    assert (status["activity"]["running"], status["activity"]["cache_hit_rate"]) == (0, pytest.approx(cached))
    assert "The engine hung" in demo.run("status", demo.name).stdout


@pytest.mark.optin
def test_a_wholly_frozen_server_comes_back_and_its_slow_load_is_left_alone(demo, tmp_path, monkeypatch):
    container = started_by_compose(demo, tmp_path, monkeypatch, "health.hang_after=3", "env.BEFORE=sleep 8")
    container.exec_run(["bash", "-c", f"kill -STOP {ENGINE}"])
    await_restart(container)
    assert container.attrs["RestartCount"] == 1


@pytest.mark.optin
def test_a_slow_batch_and_a_full_queue_are_no_hang_and_the_cache_is_kept(demo, tmp_path, monkeypatch):
    settings = ("health.hang_after=4", "context=4096", "parallel=1", "batch_size=2048", "prompt_cache_mib=0")
    container = started_by_compose(demo, tmp_path, monkeypatch, *settings)
    prompt = "one two three four " * 500
    with ThreadPoolExecutor(40) as pool:
        timings = [reply["timings"] for reply in pool.map(lambda _: complete(demo, prompt, 2), range(40))]
    assert max(each["prompt_ms"] for each in timings) > 5000, "one batch must outlast hang_after"
    await_watch(container)
    assert complete(demo, prompt)["timings"]["cache_n"] >= 1999
    container.reload()
    assert (container.attrs["RestartCount"], container.health) == (0, "healthy")


@pytest.mark.optin
def test_a_server_may_sleep_under_the_watch_and_under_status(demo, tmp_path, monkeypatch):
    container = started_by_compose(demo, tmp_path, monkeypatch, "health.hang_after=4", "idle_unload=2")
    for _ in range(5):
        await_watch(container)
    assert demo.status()["state"] == "asleep"
    assert requests.get(f"{demo.url}/props", headers=HEADERS, timeout=5).json()["is_sleeping"]
    assert b"exiting sleeping state" not in container.logs()
    complete(demo, "Hi")
    freeze_thread(container)
    await_restart(container)


@pytest.mark.optin
def test_a_hang_is_seen_beside_more_clients_than_the_server_has_threads(demo, tmp_path, monkeypatch):
    container = started_by_compose(demo, tmp_path, monkeypatch, "health.hang_after=4")
    freeze_thread(container)
    with ExitStack() as clients:
        for _ in range(1100):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", demo.port)))
            client.sendall(f"GET /slots HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\n\r\n".encode())
        await_restart(container)


@pytest.mark.optin
def test_a_model_that_hangs_behind_the_router_is_ended(demo, tmp_path, monkeypatch):
    container = started_by_compose(demo, tmp_path, monkeypatch, "health.hang_after=4", "more_models.other.context=512")
    requests.post(f"{demo.url}/completion", json={"model": "other", "prompt": "Hi", "n_predict": 1}, headers=HEADERS)
    container.exec_run(["bash", "-c", f"kill -STOP $(grep -l PPid:.{ENGINE}$ /proc/[0-9]*/status | cut -d/ -f3)"])
    assert requests.get(f"{demo.url}/health", timeout=5).ok
    await_restart(container)


@pytest.mark.optin
def test_a_read_only_container_is_explained(demo, tmp_path):
    (file := tmp_path / "override.yml").write_text("services: {engine: {read_only: true}}")
    assert "Take `read_only` out" in demo.up(f"compose_override={file}").stderr


@pytest.mark.optin
def test_a_hang_before_the_first_check_is_ended_too(demo):
    demo.started("health.interval=6", "health.hang_after=1")
    container = demo.await_container()
    container.exec_run(["bash", "-c", f"rm -f /tmp/qwenstack-start-*; kill -STOP {ENGINE}"])
    await_restart(container)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        pytest.param({"init": False}, "`init`", marks=pytest.mark.optin),
        ({"environment": {"BEFORE": "rm /usr/bin/curl"}}, "its image lacks curl"),
    ],
)
def test_up_and_status_say_where_the_watch_cannot_work(demo, tmp_path, override, words):
    (file := tmp_path / "override.yml").write_text(json.dumps({"services": {"engine": override}}))
    assert words in " ".join(demo.started(f"compose_override={file}").stderr.split())
    assert words in json.dumps(demo.status())
