"""A second endpoint on loopback stands in for another machine: plain TCP through a context, and a real sshd."""

import getpass
import json
import os
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from qwenstack.runtime.daemon import connect
from tests.rig.need import program, unavailable
from tests.rig.ports import unused_port


@pytest.fixture
def tcp_host(engine):
    """Relays a loopback port to the engine's socket. `go_away()` closes it."""
    daemon = connect()
    if not daemon.is_local:
        unavailable("the Docker engine is not on this machine")
    clients = []

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            clients.append(self.request)
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(daemon.url.removeprefix("unix://"))
                threading.Thread(target=copy, args=(self.request, upstream), daemon=True).start()
                copy(upstream, self.request)

    def go_away():
        server.shutdown()
        server.socket.close()
        for client in clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.daemon_threads, server.go_away = True, go_away
    server.url = f"tcp://127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    go_away()


@pytest.fixture
def through_context(tcp_host, tmp_path):
    config = tmp_path / "docker"
    config.mkdir()
    plugins = str(Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "cli-plugins"))
    (config / "config.json").write_text(json.dumps({"cliPluginsExtraDirs": [plugins]}))
    create = ["docker", "--config", config, "context", "create", "far", "--docker", f"host={tcp_host.url}"]
    subprocess.run(create, check=True, capture_output=True)
    return {"DOCKER_CONFIG": str(config), "DOCKER_CONTEXT": "far"}


@pytest.fixture
def through_ssh(engine, tmp_path):
    """The far side has a home folder of its own, and notes each command that it is given."""
    sshd, ssh, port = program("sshd"), program("ssh"), unused_port()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    (tmp_path / "far-home").mkdir()
    (tmp_path / "bin").mkdir()
    scripts = {
        "shell": f'echo "$SSH_ORIGINAL_COMMAND" >>{tmp_path}/commands\n'
        f'HOME={tmp_path}/far-home PATH={Path(program("docker")).parent}:$PATH exec sh -c "$SSH_ORIGINAL_COMMAND"',
        "bin/ssh": f"exec {ssh} -F /dev/null -i {tmp_path}/user -o UserKnownHostsFile={tmp_path}/known "
        '-o StrictHostKeyChecking=accept-new -o LogLevel=ERROR "$@"',
    }
    for name, body in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        f"StrictModes no\nPasswordAuthentication no\nUsePAM yes\nPidFile none\nForceCommand {tmp_path}/shell\n"
        "KexAlgorithms curve25519-sha256\n"
    )
    with suppress(OSError):
        Path("/run/sshd").mkdir(exist_ok=True)  # sshd started by root insists on it
    server = subprocess.Popen([sshd, "-D", "-f", tmp_path / "sshd_config"])
    for _ in range(100):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            break
        time.sleep(0.1)
    yield {"DOCKER_HOST": f"ssh://{getpass.getuser()}@127.0.0.1:{port}", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    server.terminate()
    server.wait()


def test_every_lifecycle_command_works_through_a_context(demo, run, through_context, xdg_home):
    assert "(on 127.0.0.1)" in demo.started(env=through_context).stdout
    assert not (xdg_home / "state/qwenstack/stacks/local").exists()
    assert demo.status(env=through_context)["state"] == "ready"
    assert "model loaded" in run("logs", demo.name, env=through_context).stdout
    for command in ("restart", "down"):
        run(command, demo.name, env=through_context, check=True)
    assert demo.leftovers(xdg_home) == []


def test_over_ssh_paths_and_probes_are_the_far_hosts(demo, run, through_ssh, small_model, tmp_path):
    missing = demo.up("model=~/far.gguf", env=through_ssh)
    assert f"{tmp_path}/far-home/far.gguf does not exist on 127.0.0.1" in missing.stderr
    (tmp_path / "far-home/far.gguf").symlink_to(small_model)
    demo.started("model=~/far.gguf", env=through_ssh)
    assert demo.containers()[0].attrs["Mounts"][0]["Source"] == f"{tmp_path}/far-home/far.gguf"
    assert "/proc/meminfo" in (tmp_path / "commands").read_text()
    assert demo.status(env=through_ssh)["state"] == "ready"
    assert "model loaded" in run("logs", demo.name, env=through_ssh).stdout
    run("down", demo.name, env=through_ssh, check=True)
    assert demo.containers() == []


def test_a_daemon_that_goes_away_during_a_start(demo, tcp_host, monkeypatch):
    waiting = "env.BEFORE=echo loading model; until [[ -e /go ]]; do sleep 0.1; done"
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", tcp_host.url)
        process = demo.up_until("s] loading", waiting)
    tcp_host.go_away()
    said = process.stderr.read()
    assert (process.wait(), "does not answer" in said, "Traceback" in said) == (1, True, False), said
    demo.started()
