"""Plain Compose builds a missing image from the rendered file, with a git server on loopback in GitHub's place."""

import json
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from qwenstack.compose.render import compose_data, render
from qwenstack.errors import QwenstackError
from qwenstack.facts.targets import target_named
from qwenstack.images.bake import images_folder
from qwenstack.loading import load_recipe
from qwenstack.runtime.compose import ComposeProject
from tests.compose.config import compose_config
from tests.images.local_git import git
from tests.rig.tools import call

TURBOQUANT = images_folder().parent / "stacks/turboquant.yml"


@pytest.fixture
def git_context(origin):
    git(origin, "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=origin)) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/.git#{git(origin, 'rev-parse', 'HEAD')}"
        server.shutdown()


@pytest.fixture
def numbered_buildx(engine, tmp_path, monkeypatch):
    """conda-forge's Buildx calls itself v0.0.0, and Compose builds only with one that says 0.17 or later."""
    plugins = json.loads(call("docker", "info", "--format", "{{json .ClientInfo.Plugins}}"))
    buildx, compose = (next(each for each in plugins if each["Name"] == name) for name in ("buildx", "compose"))
    if not buildx["Version"].startswith("v0.0.0"):
        return
    folder = tmp_path / "docker/cli-plugins"
    folder.mkdir(parents=True)
    (folder / "docker-compose").symlink_to(compose["Path"])
    about = json.dumps({"SchemaVersion": "0.1.0", "Vendor": "Docker Inc.", "Version": "v0.17.0"})
    script = f"""[ "$1" = docker-cli-plugin-metadata ] && echo '{about}' || exec '{buildx["Path"]}' "$@" """
    (folder / "docker-buildx").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "docker-buildx").chmod(0o755)
    monkeypatch.setenv("DOCKER_CONFIG", str(folder.parent))


@pytest.fixture
def compose(numbered_buildx, tmp_path, tag, stack_name):
    """Runs a file as it is, but for its names, the given part of `build`, and what needs a GPU machine."""

    def compose(file, build):
        override = tmp_path / "override.yml"
        reset = ", ".join(
            f"{key}: !reset null" for key in ("deploy", "ulimits", "ports", "volumes", "command", "restart")
        )
        service = f"image: {tag}, build: {json.dumps(build)}, labels: {{io.qwenstack.stack: {stack_name}}}, {reset}"
        services = f"engine: {{{service}}}, key: {{image: {tag}}}"
        override.write_text(f"services: {{{services}}}\nnetworks: {{default: {{name: {stack_name}}}}}\n")
        command = ["docker", "compose", "-p", stack_name, "-f", file, "-f", override]
        try:
            done = subprocess.run([*command, "up"], capture_output=True, text=True)
        finally:
            subprocess.run([*command, "down", "--volumes"], capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return compose


def test_the_turboquant_stack_starts_without_qwenstack(compose, git_context, bases, engine, tag):
    build = compose_config(TURBOQUANT.read_text())["services"]["engine"]["build"]
    fork = target_named("turboquant").repository
    assert build["context"] == f"{fork.url}.git#{fork.commit}"
    arguments = {"BASE_CUDA_DEV_CONTAINER": bases["devel"], "BASE_CUDA_RUN_CONTAINER": bases["runtime"]}
    assert "CMAKE_CUDA_ARCHITECTURES=70;86\n" in compose(TURBOQUANT, {"context": git_context, "args": arguments})
    assert engine.images.get(tag).labels["io.qwenstack.target"] == "turboquant"


def test_our_dockerfile_travels_in_the_file(compose, git_context, bases, tmp_path, monkeypatch):
    monkeypatch.setenv("QWENSTACK_CUDA_ARCH", "89-real")
    file = tmp_path / "stack.yml"
    file.write_text(render(load_recipe("desktop-16gb", ["build=llamacpp"])))
    arguments = {"BUILD_IMAGE": bases["devel"], "RUNTIME_IMAGE": bases["runtime"]}
    said = compose(file, {"context": git_context, "args": arguments})
    assert "CMAKE_CUDA_ARCHITECTURES=89-real\n" in said and "LLAMA_BUILD_NUMBER=12651\n" in said


def test_the_vllm_layer_takes_no_file_from_beside_the_stack(compose, bases, engine, tag, tmp_path):
    file = tmp_path / "stack.yml"
    file.write_text(render(load_recipe("gb10-nvfp4", ["build=vllm-gb10"])))
    compose(file, {"args": {"BASE_IMAGE": bases["vllm"]}})
    script = "echo $VLLM_MARLIN_USE_ATOMIC_ADD; ls /opt"
    assert engine.containers.run(tag, ["-c", script], entrypoint="sh", remove=True).split() == [b"1", b"site"]


def test_up_leaves_no_build_to_compose(engine, bases, tag, stack_name, tmp_path):
    service = {"image": tag, "pull_policy": "never", "build": {"dockerfile_inline": f"FROM {bases['runtime']}"}}
    file = tmp_path / "compose.yml"
    file.write_text(json.dumps({"services": {"engine": service | {"network_mode": "none"}}}))
    (tmp_path / ".env").touch()
    with pytest.raises(QwenstackError) as raised:
        ComposeProject(stack_name, [file], {}).up(["engine"])
    assert "No such image" in raised.value.said


@pytest.mark.parametrize("changes", [{"image": f"sha256:{'a' * 64}"}, {"build": "mine"}])
def test_an_image_that_no_build_can_make_has_no_build_section(changes):
    recipe = load_recipe("turboquant").model_copy(update=changes)
    assert "build" not in compose_data(recipe)["services"]["engine"]
