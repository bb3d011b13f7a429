"""`disk`, `rm` and `--prune` free what qwenstack brought, and nothing that is needed or is somebody else's."""

import io
import json
import os
from pathlib import Path

import pytest

from qwenstack.runtime.daemon import connect
from qwenstack.stack.disk import removal
from qwenstack.state.brought import note
from tests.hub.fixtures import cli, hub
from tests.hub.stand_in_hub import REPOSITORY

__all__ = ["cli", "hub"]


def stored_files():
    files = Path(os.environ["HF_HOME"]).rglob("*")
    return {path: path.read_bytes() for path in files if path.is_file() and "refs" not in path.parts}


def put_by_another_program(repository, name):
    snapshot = Path(os.environ["HF_HOME"], f"hub/models--{repository.replace('/', '--')}/snapshots/{'a' * 40}")
    snapshot.mkdir(parents=True)
    (snapshot / name).write_bytes(b"theirs")


def listed(cli, kind):
    return {item["name"]: item for item in json.loads(cli("disk", "--json").stdout)["items"] if item["kind"] == kind}


def test_pull_up_down_and_prune_give_the_space_back(cli, hub, llama_image, small_model, stack_name, free_port):
    put_by_another_program(REPOSITORY, "theirs.gguf")
    put_by_another_program("Qwen/Qwen3.8-27B", "model.safetensors")
    before = stored_files()
    commit = hub.publish({"m.gguf": small_model.read_bytes(), "spare.gguf": b"spare"})
    settings = [f"image={llama_image}", f"model={REPOSITORY}", f"port={free_port}", "context=256", "threads=1"]
    recipe = ["cpu-demo", *(f"--set={each}" for each in [*settings, f"name={stack_name}", "model_file=m.gguf"])]
    for command in (["pull", *recipe], ["pull", *recipe, "--set=model_file=spare.gguf"], ["up", *recipe]):
        assert (done := cli(*command)).returncode == 0, done.stderr

    served = listed(cli, "model")[f"{REPOSITORY}:m.gguf@{commit[:7]}"]
    assert (served["bytes"], served["needed_by"]) == (small_model.stat().st_size, [stack_name])
    assert f"is needed by {stack_name}" in cli("rm", REPOSITORY, "--yes").stderr
    unasked = cli("disk", "--prune")
    assert (unasked.returncode, "spare.gguf" in unasked.stderr, "m.gguf@" in unasked.stderr) == (2, True, False)

    cli("connect", "opencode", stack_name, "--write")
    assert "opencode.json" in cli("down", stack_name).stderr
    assert cli("disk", "--prune", "--yes").returncode == 0
    assert stored_files() == before
    assert cli("rm", "Qwen/Qwen3.8-27B", "--yes").returncode == 0
    assert [path.name for path in stored_files()] == ["theirs.gguf"]


def test_a_lock_keeps_its_commit_and_the_files_that_commits_share(cli, hub, engine, tmp_path):
    recipe = tmp_path / "my.yml"
    recipe.write_text(f"engine: vllm\nimage: made-up@sha256:{'d' * 64}\nmodel: {REPOSITORY}\n")
    for weights in (b"the old weights", b"the new weights"):
        commit = hub.publish({"config.json": b"{}", "model.safetensors": weights})
        cli("pull", recipe)
    assert cli("lock", recipe).returncode == 0
    assert cli("disk", "--prune", "--yes").returncode == 0
    assert set(stored_files().values()) == {b"{}", b"the new weights"}
    assert listed(cli, "model")[f"{REPOSITORY}@{commit[:7]}"]["needed_by"] == [f"{recipe}.lock"]
    Path(f"{recipe}.lock").unlink()
    cli("disk", "--prune", "--yes")
    assert stored_files() == {}


def test_roots_files_and_a_brought_image_go_and_a_volume_stays(cli, engine, base_image, stack_name, monkeypatch):
    def forbidden(_):
        raise PermissionError

    tag = f"qwenstack-rig/{stack_name}:1"
    image, _ = engine.images.build(
        fileobj=io.BytesIO(f"FROM {base_image}\nLABEL a={stack_name}".encode()), tag=tag, rm=True
    )
    note("images", connect().key, image.id)
    volume = engine.volumes.create(f"qwenstack-{stack_name}_webui", labels={"io.qwenstack.stack": stack_name})
    (kernels := Path(os.environ["QWENSTACK_CACHE"], "qwenstack-kernels/old-12345678")).mkdir(parents=True)
    (kernels / "kernel.so").write_bytes(b"compiled")
    with monkeypatch.context() as patch:
        patch.setattr(removal, "shutil", type("AsAnOrdinaryUser", (), {"rmtree": forbidden}))
        assert json.loads(cli("disk", "--prune", "--yes", "--json").stdout)["removed"] == [kernels.name, tag]
    assert (kernels.exists(), engine.images.list(tag)) == (False, [])
    assert cli("rm", volume.name, "--yes").returncode == 0
    assert volume.name not in listed(cli, "volume")


@pytest.mark.usefixtures("engine")
def test_an_unknown_name_is_refused(cli):
    assert cli("rm", "../..", "--yes").returncode == 2
