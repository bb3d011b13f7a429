"""`qwenstack pull` as a user runs it, against a Hub on loopback."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache

from qwenstack.hub import api, download
from qwenstack.hub.stored import find_stored
from qwenstack.loading import load_recipe
from tests.hub.fixtures import use_hub
from tests.hub.stand_in_hub import REPOSITORY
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


def test_only_the_needed_files_are_fetched_and_only_once(cli, hub):
    parts = {f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf": WEIGHTS[part:] for part in (1, 2)}
    needed = parts | {"mmproj é.gguf": b"eyes"}
    commit = hub.publish(needed | {"m-F16.gguf": b"other", "README.md": b"text"})
    command = [*PULL, "--set=model_file=q8_0", "--set=projector=mmproj é.gguf"]

    first, second = pulled(cli(*command)), pulled(cli(*command))

    assert (first["revision"], first["downloaded_bytes"]) == (commit, sum(map(len, needed.values())))
    assert second == first | {"downloaded_bytes": 0}
    assert sorted(hub.downloads) == [(name, 0) for name in needed]
    assert {name: cached(name) for name in needed} == needed
    assert scan_cache_dir(cache()).warnings == []


def test_a_new_commit_reuses_unchanged_files(cli, hub):
    hub.publish({"m.gguf": WEIGHTS})
    pulled(cli(*PULL))
    commit = hub.publish({"m.gguf": WEIGHTS, "README.md": b"new"})
    assert [pulled(cli(*PULL))[key] for key in ("revision", "downloaded_bytes")] == [commit, 0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_download_resumes(cli, hub, stop):
    hub.publish({"m.gguf": WEIGHTS})
    hub.stall_after = len(WEIGHTS) // 2
    with subprocess.Popen([*QWENSTACK, *PULL], stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: held() > len(WEIGHTS) // 3)
        if stop == signal.SIGKILL:
            assert "Another qwenstack command" in refused(cli(*PULL))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=15)[1]
    kept, hub.stall_after = held(), None
    assert find_stored(load_recipe("cpu-demo", SETTINGS)) is None

    assert pulled(cli(*PULL))["downloaded_bytes"] == len(WEIGHTS) - kept
    assert hub.downloads == [("m.gguf", 0), ("m.gguf", kept)]
    assert (cached("m.gguf"), held()) == (WEIGHTS, 0)


def test_dropped_connections_are_picked_up(cli, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.cut_after = 500_000
    pulled(cli(*PULL))
    assert (cached("m.gguf"), len(hub.downloads)) == (WEIGHTS, 6)


def test_a_server_without_ranges_starts_the_file_again(cli, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.ranges, hub.cut_after = False, 500_000
    assert "goes on where it stopped" in refused(cli(*PULL))
    hub.cut_after = None
    pulled(cli(*PULL))
    assert cached("m.gguf") == WEIGHTS


def test_a_disk_that_fills_up_loses_nothing(cli, run, hub):
    hub.publish({"m.gguf": WEIGHTS})
    limited = run(*PULL, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)))
    assert "Cannot write" in refused(limited)
    assert pulled(cli(*PULL))["downloaded_bytes"] == len(WEIGHTS) - 1_000_000
    assert cached("m.gguf") == WEIGHTS


def test_a_file_too_large_for_plain_http_is_left_to_huggingface_hub(cli, hub, monkeypatch):
    hub.publish({"m.gguf": WEIGHTS})
    monkeypatch.setattr(download, "MAX_HTTP_DOWNLOAD_SIZE", 1000)
    monkeypatch.delattr(download.Transfer, "__init__")
    pulled(cli(*PULL))
    assert cached("m.gguf") == WEIGHTS


def test_a_damaged_file_is_not_kept(cli, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.damage = True
    assert "m.gguf arrived damaged" in refused(cli(*PULL))
    assert list(cache().glob("*/blobs/*")) == []


def test_disk_space_is_checked_first(cli, hub):
    hub.publish({"m.gguf": WEIGHTS})
    hub.claimed_size = 10**16
    assert "larger disk" in refused(cli(*PULL))
    assert hub.downloads == []


@pytest.mark.parametrize(("fault", "cause"), [("away", "did not deliver"), ("down", "503"), ("offline", "OFFLINE")])
def test_without_the_hub_only_a_cached_model_will_do(cli, hub, monkeypatch, fault, cause):
    commit = hub.publish({"m.gguf": b"weights", "other.gguf": b"others"})
    pulled(cli(*PULL))
    if fault == "away":
        use_hub(monkeypatch, f"http://127.0.0.1:{unused_port()}")
    hub.status = 503 if fault == "down" else None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", fault == "offline")
    assert pulled(cli(*PULL))["revision"] == commit
    assert cause in refused(cli(*PULL, "--set=model_file=other.gguf"))


def test_a_gated_repository_is_explained_and_opens_to_a_token(cli, hub, monkeypatch):
    hub.publish({"m.gguf": WEIGHTS})
    hub.token = TOKEN
    assert "gated, and no token is set" in refused(cli(*PULL))
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}x")
    wrong = refused(cli(*PULL))
    assert ("your token has no access" in wrong, TOKEN in wrong) == (True, False)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    pulled(cli(*PULL))


def test_a_token_goes_only_where_a_model_needs_it_and_the_login_only_to_the_hub(cli, hub, monkeypatch, tmp_path):
    hub.publish({"m.gguf": b"weights", "gated.gguf": b"others"})
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    pulled(cli(*PULL))
    monkeypatch.delenv("HF_TOKEN")
    (tmp_path / "token").write_text(TOKEN)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    hub.token = TOKEN
    assert "no token is set" in refused(cli(*PULL, "--set=model_file=gated.gguf"))
    assert hub.tokens == []
    monkeypatch.setattr(api, "_THE_HUB", urlsplit(hub.url)[:2])
    pulled(cli(*PULL, "--set=model_file=gated.gguf"))


@pytest.mark.parametrize("request_number", [1, 2, 3], ids=["listing", "size", "download"])
def test_a_pull_waits_when_the_hub_asks_for_that(cli, hub, request_number):
    hub.publish({"m.gguf": b"weights"})
    hub.busy = [request_number]
    assert Path(pulled(cli(*PULL))["files"][0]).read_bytes() == b"weights"
    assert len(hub.requests) > 3


def test_a_stored_file_outlives_its_renaming(cli, hub):
    commit = hub.publish({"m.gguf": b"weights"})
    pulled(cli(*PULL))
    hub.publish({"renamed.gguf": b"weights"})
    pulled(cli(*PULL, "--set=model_file=renamed.gguf"))
    assert pulled(cli(*PULL))["revision"] == commit


@pytest.mark.parametrize(
    ("setting", "exit_code", "cause"),
    [
        ("model=acme/tyni", 1, "no repository acme/tyni, or it is private"),
        (f"revision={'f' * 40}", 1, "has no revision ffff"),
        ("model_file=Q2_K", 2, "seen: m.gguf"),
        ("model=/no/such.gguf", 2, "/no/such.gguf"),
    ],
)
def test_wrong_names_are_explained(cli, hub, setting, exit_code, cause):
    hub.publish({"m.gguf": b"weights"})
    assert cause in refused(cli(*PULL, "--set", setting), exit_code)


def test_a_listing_cannot_write_outside_the_cache(cli, hub):
    hub.publish({"../m-Q8_0.gguf": b"weights"})
    assert "not one that a Hugging Face Hub gives" in refused(cli(*PULL, "--set=model_file=Q8_0"))
    assert not cache().exists()


def test_a_vllm_model_counts_as_stored_only_with_every_shard(cli, hub):
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    files = {"config.json": b"{}", "empty.txt": b"", "model.safetensors.index.json": index}
    hub.publish(files | {"1.safetensors": b"1", "2.safetensors": b"2"})
    recipe = load_recipe("gb10-fp8", [f"model={REPOSITORY}"])
    stored = pulled(cli("pull", "gb10-fp8", "--json", f"--set=model={REPOSITORY}"))
    assert find_stored(recipe).commit == stored["revision"]
    Path(stored["files"][-1]).unlink()
    assert find_stored(recipe) is None


def test_a_recipe_s_own_cache_mount_gets_the_files(cli, hub, tmp_path):
    hub.publish({"m.gguf": b"weights"})
    mount = f"--set=container.mounts=[{{source: {tmp_path}, target: /root/.cache/huggingface}}]"
    assert Path(pulled(cli(*PULL, mount))["files"][0]).is_relative_to(tmp_path)


def test_a_folder_stands_for_its_one_model(cli, tmp_path):
    (tmp_path / "a.gguf").touch()
    assert cli("pull", "cpu-demo", f"--set=model={tmp_path}").stdout == f"{tmp_path / 'a.gguf'}\n"


def test_a_real_model_survives_being_killed_halfway(cli):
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

    assert pulled(cli(*command))["downloaded_bytes"] < size * 0.6
    assert len(cached("model.safetensors", model)) == size
    assert json.loads(cached("config.json", model))["model_type"] == "llama"
    weights.unlink()
