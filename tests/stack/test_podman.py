"""The lifecycle on real Podman, through its Docker-compatible socket."""

import json

import pytest

from tests.host import fake_smi
from tests.rig.addons import addon_images, eventually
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


def test_a_team_behind_the_proxy(podman, qwenstack, demo, engine, base_image, tmp_path):
    def ask(key, **more):
        """The status, and the answer."""
        body = json.dumps({"messages": [{"role": "user", "content": QUESTION}], "max_tokens": 12, **more})
        options = ["--cacert", authority, "--write-out", "\n%{http_code}", "-H", f"Authorization: Bearer {key}"]
        done = podman.run("curl", "-sS", *options, "-d", body, "https://localhost:8080/v1/chat/completions")
        answer, _, status = done.stdout.rpartition("\n")
        return int(status), answer

    def usage():
        rows = json.loads(qwenstack("usage", "cpu-demo", "--json").stdout)["usage"]
        return {row["person"]: (row["requests"], row["generated_tokens"]) for row in rows if row["person"] in keys}

    podman.load(proxy := addon_images(engine, base_image)["proxy"])
    team = [*demo, "--with=proxy", f"--set=addon_images.proxy={proxy}", "--set=https=true"]
    assert "https://127.0.0.1:8080/v1" in qwenstack("up", *team).stdout
    assert "already runs with these settings" in qwenstack("up", *team, "--dry-run").stdout
    (authority := tmp_path / "authority.pem").write_text(qwenstack("key", "cpu-demo", "--authority").stdout)
    keys = {name: qwenstack("key", "cpu-demo", "--add", name).stdout.strip() for name in ("ann", "bob")}

    assert ask(keys["ann"], ignore_eos=True, stream=True)[1].count("data: ") > 3
    assert [ask(key, ignore_eos=True)[0] for key in (keys["bob"], "wrong")] == [200, 401]
    qwenstack("key", "cpu-demo", "--revoke", "bob")
    assert ask(keys["bob"])[0] == 401
    assert usage() == {"ann": (1, 12), "bob": (1, 12)}

    qwenstack("restart")
    qwenstack("up", *team, "--set=context=512")
    assert usage() == {"ann": (1, 12), "bob": (1, 12)}
    assert "Paris" in ask(keys["ann"], temperature=0)[1]
    assert qwenstack("chat", "--max-tokens=20", "-m", QUESTION).stdout.strip()
    qwenstack("down", "cpu-demo")

    compose = ["docker", "compose", "-f", tmp_path / "team.yml"]
    qwenstack("render", *team, "-o", compose[-1])
    podman.run(*compose, "up", "--detach", check=True)
    eventually(lambda: podman.run("curl", "-fk", "https://localhost:8080/health").returncode == 0)
    authority.write_text(qwenstack("key", "cpu-demo", "--authority").stdout)
    assert [ask(key)[0] for key in (qwenstack("key", "cpu-demo", "--add", "cat").stdout.strip(), "")] == [200, 401]
    podman.run(*compose, "down", "--volumes", check=True)
    assert containers(podman) == []
