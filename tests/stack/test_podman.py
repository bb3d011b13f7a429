"""The lifecycle on real Podman, through its Docker-compatible socket."""

import json

import pytest

from tests.host import fake_smi
from tests.rig.cli import QWENSTACK
from tests.rig.need import Unavailable, unavailable
from tests.rig.podman import podman_with

pytestmark = pytest.mark.optin
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def podman(llama_image):
    try:
        with podman_with(llama_image) as started:
            yield started
    except Unavailable as reason:
        unavailable(str(reason))


@pytest.fixture
def qwenstack(podman):
    def run(*arguments, exit_code=0):
        done = podman.run(*QWENSTACK, *arguments)
        assert (done.returncode, "Traceback" in done.stderr) == (exit_code, False), done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def demo(demo_settings):
    return ["cpu-demo", *(f"--set={setting}" for setting in [*demo_settings, "threads=1", "context=1024"])]


def containers(podman):
    return podman.run("docker", "ps", "--all", "--quiet").stdout.split()


def test_the_lifecycle(podman, qwenstack, demo):
    def state():
        return json.loads(qwenstack("status", "--json").stdout)["stacks"][0]["state"]

    assert "Podman 5." in qwenstack("doctor", *demo).stdout
    qwenstack("up", *demo)
    (first,) = containers(podman)
    assert "already runs with these settings" in qwenstack("up", *demo, "--dry-run").stdout
    qwenstack("up", *demo)
    assert containers(podman) == [first]
    assert qwenstack("chat", "--max-tokens=20", "-m", QUESTION).stdout.strip()
    assert "model loaded" in qwenstack("logs").stdout
    assert "the stack cpu-demo" in qwenstack("up", *demo, "--name=second", exit_code=1).stderr

    qwenstack("stop")
    assert state() == "stopped"
    qwenstack("restart")
    assert "Rolled back" in qwenstack("up", *demo, "--set=flags.bogus=1", exit_code=1).stderr
    assert state() == "ready"
    qwenstack("down", "cpu-demo")
    assert containers(podman) == []


def test_a_gpu_comes_by_cdi(podman, qwenstack, demo, tmp_path, monkeypatch):
    """The spec's one device is /dev/null under another name, so the engine must then be caught on the CPU."""
    fake_smi.install(tmp_path, monkeypatch, fake_smi.answering(fake_smi.RTX_3080))
    on_gpu = [*demo, "--set=container.gpus=all"]
    assert "nvidia-ctk cdi generate" in qwenstack("up", *on_gpu, exit_code=1).stderr

    edits = {"deviceNodes": [{"path": "/dev/nvidia0", "hostPath": "/dev/null"}]}
    spec = {"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": [{"name": "all", "containerEdits": edits}]}
    (podman.cdi_folder / "nvidia.json").write_text(json.dumps(spec))
    said = qwenstack("up", *on_gpu, exit_code=1).stderr
    assert ("by CDI" in said, "fell back to the CPU" in said) == (True, True), said

    (container,) = containers(podman)
    podman.run("docker", "start", container, check=True)
    assert podman.run("docker", "exec", container, "test", "-c", "/dev/nvidia0").returncode == 0
    qwenstack("down", "cpu-demo")
