"""The installed package picks and serves a model that only a catalog knows."""

import json
import os
import re
import shutil
import subprocess

from qwenstack.compose.names import project_name
from scripts.generate import ROOT
from tests.catalogs.sample import FILE, FILES, RECIPE, commit, write
from tests.hub.fixtures import hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.need import program
from tests.test_packaging import SHIPPED, call

__all__ = ["hub"]


def test_a_model_from_a_git_catalog_is_picked_and_served(
    hub, llama_image, small_model, stack_name, free_port, tmp_path
):
    source, work = tmp_path / "source", tmp_path / "work"
    source.mkdir()
    work.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    call(program("uv"), "build", "--wheel", cwd=source)
    call(program("uv"), "venv", "--python", ">=3.11", "venv", cwd=work)
    call(program("uv"), "pip", "install", "--python", "venv", *source.glob("dist/*.whl"), cwd=work)
    shutil.rmtree(source)

    def installed(*words, status=0):
        env = os.environ | {"QWENSTACK_PORT": str(free_port)}
        done = subprocess.run(["venv/bin/qwenstack", *words], cwd=work, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def container():
        return call(
            "docker", "ps", "-q", "--filter", f"label=com.docker.compose.project={project_name(stack_name)}", cwd=work
        )

    hub.publish({FILE: small_model.read_bytes()})
    recipe = RECIPE + f"image: {llama_image}\nengine_version: b9222\n"
    url = commit(folder := write(tmp_path / "acme", FILES | {"recipes/tiny-cpu.yml": recipe}))
    refused = installed("catalog", "add", url, status=1).stderr  # the rig's image is no official one
    installed("catalog", "add", url, "--agree", re.search(r"--agree (\w+)", refused)[1])

    assert "Picked tiny-cpu" in installed("up", "--name", stack_name).stderr
    assert json.loads(installed("show", stack_name, "--json").stdout)["model"] == REPOSITORY
    assert "Paris" in installed("chat", stack_name, "What is the capital of France?").stdout

    first = container()
    commit(write(folder, {"recipes/tiny-cpu.yml": recipe + "batch_size: 256\n"}))
    for change in (["update"], ["remove", "acme"]):
        installed("catalog", *change)
        installed("up", stack_name)
        assert container() == first != ""
