"""Real llama.cpp and `pull` share one cache, whichever of them fills it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from qwenstack.hub import pull
from qwenstack.hub.commits import model_variables
from qwenstack.loading import load_recipe
from qwenstack.runtime.daemon import Daemon
from tests.hub.fixtures import use_hub
from tests.hub.stand_in_hub import REPOSITORY, serving
from tests.rig.cli import QWENSTACK
from tests.rig.model import smaller_quant
from tests.rig.need import unavailable
from tests.stack.test_remote import through_ssh

__all__ = ["through_ssh"]

ORDINARY_USER = 54321
FILE = "tiny-Q8_0.gguf"


@pytest.fixture
def hub(engine, base_image, monkeypatch):
    """On this machine's end of Docker's bridge, as a container has a loopback of its own."""
    probe = engine.containers.run(base_image, ["sleep", "30"], detach=True)
    probe.reload()
    gateway = probe.attrs["NetworkSettings"]["Networks"]["bridge"]["Gateway"]
    probe.remove(force=True)
    if not Path("/sys/class/net/docker0").exists():
        unavailable("Docker's bridge is not on this machine")
    with serving(gateway) as stand_in:
        use_hub(monkeypatch, stand_in.url)
        yield stand_in


@pytest.fixture
def recipe(llama_image, stack_name, free_port):
    settings = [f"image={llama_image}", f"model={REPOSITORY}", f"model_file={FILE}", f"port={free_port}", "threads=1"]
    return ["cpu-demo", *(f"--set={setting}" for setting in [*settings, f"name={stack_name}", "context=512"])]


@pytest.fixture
def empty_home(engine, base_image):
    """Outside pytest's folders, which only their owner may enter."""
    home = Path(tempfile.mkdtemp(prefix="qwenstack-home-"))
    if os.geteuid() == 0:
        os.chown(home, ORDINARY_USER, ORDINARY_USER)
    yield home
    engine.containers.run(base_image, ["rm", "-rf", "/home/.cache"], volumes=[f"{home}:/home"], remove=True)
    shutil.rmtree(home)


@contextmanager
def as_an_ordinary_user():
    if os.geteuid() != 0:
        yield
        return
    os.setresgid(ORDINARY_USER, ORDINARY_USER, 0)
    os.setresuid(ORDINARY_USER, ORDINARY_USER, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return done


def wait_until_healthy(port):
    for _ in range(1200):
        try:
            if requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok:
                return
        except requests.ConnectionError:
            pass
        time.sleep(0.1)
    raise AssertionError("the server did not come up")


def test_what_ran_once_runs_again_whatever_becomes_of_the_hubs_file(
    cli, hub, recipe, small_model, stack_name, engine, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", "hf_" + "planted" * 5)

    def container():
        (found,) = engine.containers.list(filters={"label": f"io.qwenstack.stack={stack_name}"})
        return found

    commit = hub.publish({FILE: small_model.read_bytes()})
    succeeded(cli("up", *recipe))
    hub.publish({FILE: b"a broken upload"})
    assert Path(succeeded(cli("pull", *recipe)).stdout.strip()).read_bytes() == b"a broken upload"
    hub.requests.clear()
    assert "already runs" in succeeded(cli("up", *recipe, "--dry-run")).stdout
    succeeded(cli("restart", stack_name))
    hub.publish({"renamed.gguf": b"a broken upload"})
    assert "Rolled back" in cli("up", stack_name, "--", "--no-such-flag").stderr
    hub.commits.clear()
    container().remove(force=True)
    succeeded(cli("restart", stack_name))
    assert f"snapshots/{commit}/{FILE}" in " ".join(container().attrs["Config"]["Cmd"])
    assert (hub.requests, container().exec_run(["sh", "-c", "echo -n $HF_TOKEN"]).output) == ([], b"")


def test_a_pinned_revision_is_served_although_the_branch_has_moved(cli, hub, recipe, small_model):
    good = hub.publish({FILE: small_model.read_bytes()})
    hub.publish({FILE: b"a broken upload"})
    succeeded(cli("pull", *recipe, f"--set=revision={good}"))
    hub.requests.clear()
    succeeded(cli("up", *recipe, f"--set=revision={good}"))
    assert hub.requests == []


def test_plain_compose_then_pull_as_an_ordinary_user(cli, hub, recipe, small_model, empty_home, free_port, monkeypatch):
    weights = small_model.read_bytes()
    hub.publish({FILE: weights, "eyes.gguf": b"eyes"})
    # Loads every module now, since the user may not be able to read this checkout.
    succeeded(cli("pull", *recipe, "--set=model_file=eyes.gguf"))
    compose_file = succeeded(cli("render", *recipe)).stdout
    hub.downloads.clear()
    for variable in ("HF_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(empty_home))

    subprocess.run(["docker", "compose", "-f", "-", "up", "-d"], input=compose_file, text=True, check=True)
    wait_until_healthy(free_port)
    assert ((empty_home / ".cache").stat().st_uid, hub.downloads) == (0, [(FILE, 0)])

    own = empty_home / "recipe.yml"
    own.write_text(f"engine: llamacpp\nimage: unused\nmodel: {REPOSITORY}\nmodel_file: {FILE}\n")
    monkeypatch.setenv("DOCKER_CONFIG", str(empty_home / ".docker"))
    with as_an_ordinary_user():
        same = json.loads(succeeded(cli("pull", own, "--json")).stdout)
        more = succeeded(cli("pull", own, "--set=projector=eyes.gguf"))
        variables = model_variables(load_recipe(own, ["projector=eyes.gguf"]), Daemon("unix://", None))
        monkeypatch.setenv("QWENSTACK_MODELS", "/no-such-disk/models")
        mistyped = cli("pull", own)

    assert (mistyped.returncode, "Cannot store models in /no-such-disk" in mistyped.stderr) == (1, True)
    spare = empty_home / ".local/share/qwenstack/models"
    assert Path(same["files"][0]).is_relative_to(empty_home / ".cache/huggingface")
    assert f"sudo chown -R $USER {empty_home}/.cache/huggingface" in more.stderr
    assert [Path(file).read_bytes() for file in more.stdout.splitlines()] == [weights, b"eyes"]
    assert variables["QWENSTACK_MODELS"] == str(spare)
    assert hub.downloads == [(FILE, 0), ("eyes.gguf", 0)]


def test_over_ssh_the_download_outlives_a_killed_pull(run, hub, recipe, through_ssh, engine, base_image, tmp_path):
    hub.publish({FILE: bytes(range(256)) * 4000})
    hub.stall_after = 500_000
    with subprocess.Popen([*QWENSTACK, "pull", *recipe], env=os.environ | through_ssh, stderr=subprocess.PIPE) as first:
        assert FILE.encode() in first.stderr.readline()
        while not hub.downloads:
            time.sleep(0.01)
        first.kill()
    hub.stall_after = None
    hub.closing.set()

    file = Path(succeeded(run("pull", *recipe, env=through_ssh)).stdout.strip())

    assert file.is_relative_to(tmp_path / "far-home/.cache/huggingface")
    assert (file.stat().st_size, hub.downloads) == (1_024_000, [(FILE, 0), (FILE, 500_000)])
    engine.containers.run(base_image, ["rm", "-rf", "/t/far-home"], volumes=[f"{tmp_path}:/t"], remove=True)


class TestOnARemoteHost:
    @pytest.fixture(autouse=True)
    def far_folder(self, engine, base_image, monkeypatch, tmp_path):
        """This engine, under an address that is not this machine's."""
        monkeypatch.setattr(pull, "points_at_remote", lambda: True)
        monkeypatch.setattr(pull, "connect", lambda: Daemon("tcp://far", engine))
        monkeypatch.setenv("QWENSTACK_MODELS", str(tmp_path / "far"))
        yield tmp_path / "far"
        engine.containers.run(base_image, ["rm", "-rf", "/t/far"], volumes=[f"{tmp_path}:/t"], remove=True)

    def test_pull_downloads_there_and_resumes(self, cli, hub, recipe, far_folder, monkeypatch, xdg_home):
        files = {"Q8_0/a $(b) 'c'-Q8_0.gguf": bytes(range(256)) * 4000, "mmproj.gguf": b"eyes"}
        commit = hub.publish(files)
        hub.token, hub.cut_after = "hf_" + "planted" * 5, 600_000
        monkeypatch.setenv("HF_TOKEN", hub.token)
        command = ["pull", *recipe, "--set=model_file=Q8_0", "--set=projector=mmproj.gguf", "--json"]

        pulled = json.loads(succeeded(cli(*command)).stdout)
        succeeded(cli(*command))

        assert pulled["host"] == "far"
        assert [Path(file).read_bytes() for file in pulled["files"]] == list(files.values())
        assert [start for _, start in hub.downloads] == [0, 600_000, 0]
        assert (far_folder / "hub/models--acme--tiny/refs/main").read_text() == commit
        assert not (xdg_home / "cache/huggingface/hub").exists()

    @pytest.mark.parametrize(("fault", "cause"), [({"damage": True}, "damaged"), ({"claimed_size": 10**16}, "MB more")])
    def test_a_failure_there_is_reported(self, cli, hub, recipe, far_folder, fault, cause):
        hub.publish({FILE: b"weights"})
        vars(hub).update(fault)
        failed = cli("pull", *recipe)
        assert (failed.returncode, cause in failed.stderr) == (1, True), failed.stderr
        assert list(far_folder.glob("hub/*/blobs/*")) == []

    def test_up_fetches_there_and_sends_no_token_for_a_public_model(
        self, hub, engine, llama_image, far_folder, monkeypatch
    ):
        commit = hub.publish({FILE: b"weights"})
        hub.busy = [4]
        monkeypatch.setenv("HF_TOKEN", "hf_" + "planted" * 5)
        model = load_recipe("cpu-demo", [f"image={llama_image}", f"model={REPOSITORY}", "model_file=Q8_0"])
        fetched = pull.fetch_model(model, Daemon("tcp://far", engine), print)
        assert (fetched.revision, fetched.model_file, hub.tokens) == (commit, FILE, [])
        assert (far_folder / f"hub/models--acme--tiny/snapshots/{commit}/{FILE}").read_bytes() == b"weights"


@pytest.mark.optin
def test_several_models_are_pulled_and_served_from_a_branch_and_from_a_commit(cli, hub, recipe, small_model):
    other = "tiny-Q4_0.gguf"
    commit = hub.publish({FILE: small_model.read_bytes(), other: smaller_quant().read_bytes()})
    listed = [f"--set=more_models.q4.model_file={other}", f"--set=more_models.pinned.revision={commit}"]
    assert "asking pinned" in succeeded(cli("up", *recipe, *listed)).stderr
    assert sorted(hub.downloads) == [(other, 0), (FILE, 0)]
    assert f"`revision: {commit}`" in cli("lock", *recipe, *listed).stderr
