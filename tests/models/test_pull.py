"""`qwenstack pull` as a user runs it, against a Hub on loopback."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from huggingface_hub import scan_cache_dir, try_to_load_from_cache

from qwenstack.loading import load_recipe
from qwenstack.models.stored import find_stored
from tests.models.stand_in_hub import REPOSITORY
from tests.rig.cli import QWENSTACK
from tests.rig.need import unavailable
from tests.rig.ports import unused_port

WEIGHTS = random.Random(0).randbytes(3_000_000)
SETTINGS = [f"model={REPOSITORY}", "model_file=m.gguf"]
PULL = ["pull", "cpu-demo", "--json", *(f"--set={setting}" for setting in SETTINGS)]
TOKEN = "hf_" + "planted" * 5


@pytest.fixture(autouse=True)
def _no_docker(monkeypatch, tmp_path):
    """A download to this machine needs no running Docker."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def cache():
    return Path(os.environ["HF_HOME"], "hub")


def cached(name, repository=REPOSITORY):
    """The file as huggingface_hub finds it."""
    path = try_to_load_from_cache(repository, name, cache_dir=cache())
    return path and Path(path).read_bytes()


def held():
    return sum(path.stat().st_size for path in cache().glob("*/blobs/*.incomplete"))


def pulled(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refused(done, exit_code=1):
    assert (done.returncode, "Traceback" in done.stderr) == (exit_code, False), done.stderr
    return done.stderr


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_only_the_needed_files_are_fetched_and_only_once(run, hub):
    parts = {f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf": WEIGHTS[part:] for part in (1, 2)}
    needed = parts | {"mmproj é.gguf": b"eyes"}
    commit = hub.publish(needed | {"m-F16.gguf": b"other", "README.md": b"text"})
    command = [*PULL, "--set=model_file=q8_0", "--set=projector=mmproj é.gguf"]

    first, second = pulled(run(*command)), pulled(run(*command))

    assert (first["revision"], first["downloaded_bytes"]) == (commit, sum(map(len, needed.values())))
    assert second == first | {"downloaded_bytes": 0}
    assert sorted(hub.downloads) == [(name, 0) for name in needed]
    assert {name: cached(name) for name in needed} == needed
    assert scan_cache_dir(cache()).warnings == []


def test_a_new_commit_reuses_unchanged_files(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    pulled(run(*PULL))
    commit = hub.publish({"m.gguf": WEIGHTS, "README.md": b"new"})
    assert [pulled(run(*PULL))[key] for key in ("revision", "downloaded_bytes")] == [commit, 0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_download_resumes(run, hub, stop):
    hub.publish({"m.gguf": WEIGHTS})
    hub.stall_after = len(WEIGHTS) // 2
    with subprocess.Popen([*QWENSTACK, *PULL], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: held() > len(WEIGHTS) // 3)
        if stop == signal.SIGKILL:
            assert "Another qwenstack command" in refused(run(*PULL))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=15)[1]
    kept, hub.stall_after = held(), None
    assert find_stored(load_recipe("cpu-demo", SETTINGS)) is None

    assert pulled(run(*PULL))["downloaded_bytes"] == len(WEIGHTS) - kept
    assert hub.downloads == [("m.gguf", 0), ("m.gguf", kept)]
    assert (cached("m.gguf"), held()) == (WEIGHTS, 0)


def test_dropped_connections_are_picked_up(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.cut_after = 500_000
    pulled(run(*PULL))
    assert (cached("m.gguf"), len(hub.downloads)) == (WEIGHTS, 6)


def test_a_server_without_ranges_starts_the_file_again(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.ranges, hub.cut_after = False, 500_000
    assert "goes on where it stopped" in refused(run(*PULL))
    hub.cut_after = None
    pulled(run(*PULL))
    assert cached("m.gguf") == WEIGHTS


def test_a_damaged_file_is_not_kept(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.damage = True
    assert "m.gguf arrived damaged" in refused(run(*PULL))
    assert list(cache().glob("*/blobs/*")) == []


def test_disk_space_is_checked_first(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.claimed_size = 10**16
    assert "larger disk" in refused(run(*PULL))
    assert hub.downloads == []


def test_a_cached_model_needs_no_hub(run, hub):
    commit = hub.publish({"m.gguf": WEIGHTS})
    away = {"HF_ENDPOINT": f"http://127.0.0.1:{unused_port()}"}
    assert "did not deliver" in refused(run(*PULL, env=away))
    pulled(run(*PULL))
    hub.status = 503
    for environment in (away, {"HF_HUB_OFFLINE": "1"}, {}):
        assert pulled(run(*PULL, env=environment))["revision"] == commit


def test_a_gated_repository_is_explained_and_opens_to_a_token(run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.token = TOKEN
    assert "gated, and no token is set" in refused(run(*PULL))
    wrong = refused(run(*PULL, env={"HF_TOKEN": f"{TOKEN}x"}))
    assert ("your token has no access" in wrong, TOKEN in wrong) == (True, False)
    pulled(run(*PULL, env={"HF_TOKEN": TOKEN}))


@pytest.mark.parametrize(
    ("setting", "exit_code", "cause"),
    [
        ("model=acme/tyni", 1, "no repository acme/tyni, or it is private"),
        (f"revision={'f' * 40}", 1, "has no revision ffff"),
        ("model_file=Q2_K", 2, "seen: m.gguf"),
        ("model=/no/such.gguf", 2, "/no/such.gguf"),
    ],
)
def test_wrong_names_are_explained(run, hub, setting, exit_code, cause):
    hub.publish({"m.gguf": b"weights"})
    assert cause in refused(run(*PULL, "--set", setting), exit_code)


def test_a_listing_cannot_write_outside_the_cache(run, hub):
    hub.publish({"../m-Q8_0.gguf": b"weights"})
    assert "not one that a Hugging Face Hub gives" in refused(run(*PULL, "--set=model_file=Q8_0"))
    assert not cache().exists()


def test_a_vllm_model_counts_as_stored_only_with_every_shard(run, hub):
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    files = {"config.json": b"{}", "empty.txt": b"", "model.safetensors.index.json": index}
    hub.publish(files | {"1.safetensors": b"1", "2.safetensors": b"2"})
    recipe = load_recipe("gb10-fp8", [f"model={REPOSITORY}"])
    stored = pulled(run("pull", "gb10-fp8", "--json", f"--set=model={REPOSITORY}"))
    assert find_stored(recipe).commit == stored["revision"]
    Path(stored["files"][-1]).unlink()
    assert find_stored(recipe) is None


def test_a_recipe_s_own_cache_mount_gets_the_files(run, hub, tmp_path):
    hub.publish({"m.gguf": b"weights"})
    mount = f"--set=container.mounts=[{{source: {tmp_path}, target: /root/.cache/huggingface}}]"
    assert Path(pulled(run(*PULL, mount))["files"][0]).is_relative_to(tmp_path)


def test_a_folder_stands_for_its_one_model(run, tmp_path):
    (tmp_path / "a.gguf").touch()
    assert run("pull", "cpu-demo", f"--set=model={tmp_path}").stdout == f"{tmp_path / 'a.gguf'}\n"


def test_a_real_model_survives_being_killed_halfway(run):
    model, size = "HuggingFaceTB/SmolLM2-135M-Instruct", 269_060_552
    command = ["pull", "gb10-fp8", "--json", f"--set=model={model}"]
    with subprocess.Popen([*QWENSTACK, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(cache().glob("*/blobs/*")):
            time.sleep(0.01)
        if process.poll() is not None and b"hub-unreachable" in process.stdout.read():
            unavailable("the Hugging Face Hub cannot be reached")
        weights = next(cache().glob("*/blobs")) / "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"
        partial = weights.with_suffix(".qwenstack.incomplete")
        while process.poll() is None and not (partial.exists() and partial.stat().st_size > size // 2):
            time.sleep(0.002)
        process.kill()
    assert size // 2 < partial.stat().st_size < size

    assert pulled(run(*command))["downloaded_bytes"] < size * 0.6
    assert len(cached("model.safetensors", model)) == size
    assert json.loads(cached("config.json", model))["model_type"] == "llama"
    weights.unlink()
