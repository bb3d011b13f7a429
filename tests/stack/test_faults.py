"""Whatever happens to a command, the next one works and nothing of anybody else's is touched."""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import qwenstack
from tests.rig.need import program, unavailable

SLOW = "env.BEFORE=echo loading model; sleep 3"


def assert_one_message(result, words, exit_code=1):
    assert (result.returncode, result.stderr.count("error:"), words in result.stderr) == (exit_code, 1, True), (
        result.stderr
    )
    assert "fix:" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_up_interrupted_at_each_phase_leaves_a_state_that_status_explains(demo, run, xdg_home, how):
    # Each round changes the recipe, so the later ones interrupt the replacement of a running container.
    for round_, (phase, delay) in enumerate([("starting", 0), ("starting", 0.4), ("loading", 0), ("checking", 0)]):
        process = demo.up_until(f"s] {phase}", SLOW, f"env.ROUND={round_}")
        time.sleep(delay)
        os.killpg(process.pid, how)
        assert "Traceback" not in process.stderr.read()
        process.wait()
        status = demo.status()
        assert status["state"] == "ready" or status["detail"]
        for stored in xdg_home.rglob("*.json"):
            assert json.loads(stored.read_text())["version"] >= 1
    demo.started()
    assert [found.status for found in demo.containers()] == ["running"]
    run("down", demo.name, check=True)
    assert demo.leftovers(xdg_home) == []


def test_a_second_command_on_a_busy_stack_is_turned_away(demo, run):
    process = demo.up_until("s] starting", "env.BEFORE=until [[ -e /go ]]; do sleep 0.1; done")
    container = demo.await_container()
    for second in (demo.up(), run("down", demo.name), run("restart", demo.name)):
        assert_one_message(second, "Another qwenstack command")
    container.exec_run("touch /go")
    assert process.wait() == 0


def test_a_server_that_hangs_is_reported_and_restart_cures_it(demo, run):
    demo.started("health.interval=1")
    (container,) = demo.containers()
    while container.reload() or container.health != "healthy":
        time.sleep(0.2)
    container.exec_run(["bash", "-c", "kill -STOP $(cat /proc/1/task/1/children)"])
    assert demo.status()["state"] == "unhealthy"
    assert run("restart", demo.name).returncode == 0
    assert demo.status()["state"] == "ready"


@pytest.mark.parametrize("labelled", [False, True], ids=["same-name", "same-project"])
def test_a_strangers_container_is_untouched(demo, run, engine, base_image, labelled):
    project = f"qwenstack-{demo.name}"
    labels = {"com.docker.compose.project": project, "com.docker.compose.service": "engine"} if labelled else {}
    stranger = engine.containers.run(base_image, "sleep 300", name=f"{project}-engine-1", labels=labels, detach=True)
    try:
        assert_one_message(demo.up(), "is not qwenstack's")
        run("down", demo.name, check=True)
        stranger.reload()
        assert stranger.status == "running"
    finally:
        stranger.remove(force=True)


def test_a_full_disk_leaves_the_stored_files_whole(demo, run, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", tmp_path], capture_output=True).returncode:
        unavailable("mounting a small file system needs root")
    try:
        env = {"XDG_STATE_HOME": str(tmp_path)}
        demo.started(env=env)
        stored = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        subprocess.run(["cp", "/dev/zero", tmp_path / "filler"], capture_output=True)
        assert_one_message(demo.up("context=512", env=env), "No space left")
        (tmp_path / "filler").unlink()
        assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == stored
        assert demo.status()["state"] == "ready"
        demo.started("context=512", env=env)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_port_that_a_program_holds_is_named(demo):
    with socket.create_server(("127.0.0.1", demo.port)):
        assert_one_message(demo.up(), f"Port {demo.port} is already in use")


def test_an_add_ons_port_is_checked_before_the_model_loads(demo):
    with socket.create_server(("127.0.0.1", 0)) as held:
        result = demo.up("addons=webui", env={"QWENSTACK_WEBUI_PORT": str(held.getsockname()[1])})
    assert_one_message(result, "QWENSTACK_WEBUI_PORT")
    assert demo.containers() == []


def test_no_docker(run):
    assert_one_message(run("up", "cpu-demo", env={"PATH": ""}), "Docker is not installed")


@pytest.mark.parametrize("command", ["up cpu-demo", "down", "status", "logs", "restart"])
def test_a_daemon_that_is_away(run, command):
    program("docker")
    assert_one_message(run(*command.split(), env={"DOCKER_HOST": "unix:///nonexistent/docker.sock"}), "does not answer")


def test_no_permission_on_the_socket(monkeypatch):
    program("docker")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as locked:
        locked.bind(f"{folder}/s")
        Path(folder).chmod(0o755)
        Path(folder, "s").chmod(0)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/s")
        status, user = qwenstack.status, os.geteuid()
        if user == 0:  # root may open any socket
            os.seteuid(65534)
        try:
            with pytest.raises(qwenstack.QwenstackError, match="usermod -aG docker"):
                status()
        finally:
            os.seteuid(user)


def test_no_compose_plugin(demo, tmp_path):
    wrapper = tmp_path / "docker"
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = compose ] && exit 1\nexec {shutil.which("docker")} "$@"\n')
    wrapper.chmod(0o755)
    assert_one_message(demo.up(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}), "Compose plugin is missing")


@pytest.mark.parametrize("cycles", [3, pytest.param(50, marks=[pytest.mark.optin, pytest.mark.timeout(1800)])])
def test_cycles_leak_nothing(demo, engine, xdg_home, cycles):
    def cycle():
        qwenstack.up(qwenstack.load_recipe("cpu-demo", demo.settings, name=demo.name))
        qwenstack.down(demo.name)
        gc.collect()  # a closed client's socket goes with its last reference
        return len(list(Path("/dev/fd").iterdir()))

    open_files = [cycle() for _ in range(cycles)]
    assert demo.leftovers(xdg_home) == []
    assert open_files[-1] <= open_files[0], open_files
