"""Real Buildx and our real Dockerfiles, over stand-in bases and a stand-in source tree."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from docker.types import Mount

from qwenstack.building import build as workflow
from qwenstack.images.bake import images_folder
from qwenstack.images.request import request_for
from qwenstack.loading import load_recipe
from qwenstack.runtime.daemon import connect
from tests.images.local_git import commit_all, git
from tests.rig.need import program

PROGRAMS = {"llama-server", "llama-cli", "llama-bench"}


def test_turboquant_from_the_forks_dockerfile(build, look, origin, tag):
    built = json.loads(build("turboquant", "--arch", "7.0,8.6", "--ref", "work", "--jobs", "999", "--json").stdout)
    cmake, files = look()
    assert cmake["CMAKE_CUDA_ARCHITECTURES"] == "70-real;86-real" and "llama-bench" not in files
    assert built["image"] == tag and "Building C object" in Path(built["log"]).read_text()
    assert built["labels"] == {
        "org.opencontainers.image.source": "https://github.com/TheTom/llama-cpp-turboquant",
        "org.opencontainers.image.revision": git(origin, "rev-parse", "HEAD"),
        "io.qwenstack.cuda.architectures": "70,86",
        "io.qwenstack.cuda.version": "12.8.1",
        "io.qwenstack.target": "turboquant",
        "io.qwenstack.ref": "work",
        "io.qwenstack.dockerfile": ".devops/cuda.Dockerfile",
    }


@pytest.mark.parametrize("arguments", [["turboquant", "--fallback"], ["llamacpp"]])
def test_our_cuda_image_holds_only_what_runs(build, look, source, engine, tag, arguments):
    done = build(*arguments, "--arch", "70;86", "--source", source)
    cmake, files = look()
    assert done.stdout == f"{tag}\n" and "Verifying" in done.stderr
    assert [cmake[name] for name in ("GGML_CUDA", "CMAKE_CUDA_ARCHITECTURES", "GGML_CUDA_NCCL", "GGML_NATIVE")] == [
        *("ON", "70-real;86-real", "OFF", "OFF")
    ]
    assert {name for name in files if not name.startswith(("libggml", "libllama"))} == {
        *PROGRAMS,
        "libcublas.so.12",
        "libcublasLt.so.12",
    }
    assert "NVIDIA_REQUIRE_CUDA=cuda>=12.8" in engine.images.get(tag).attrs["Config"]["Env"]


def test_the_cpu_image(build, look, source):
    build("cpu", "--source", source, "--cmake=-DMINE=1")
    cmake, files = look()
    assert "GGML_CUDA" not in cmake and cmake["MINE"] == "1"
    assert files >= PROGRAMS | {"libggml-cpu-x64.so", "libggml-cpu-haswell.so"}


def test_our_dockerfile_is_short_and_leaves_the_source_as_it_was(engine, bases, source, tag):
    dockerfile = images_folder() / "llamacpp/Dockerfile"
    assert len(dockerfile.read_text().splitlines()) <= 60
    options = [f"--build-arg=BUILD_IMAGE={bases['devel']}", "--build-arg=CUDA_DOCKER_ARCH=70-real;86-real"]
    options += [f"--file={dockerfile}", "--target=compile", f"--tag={tag}"]
    subprocess.run(["docker", "buildx", "build", "--load", *options, source], check=True)
    script = "test -x /app/llama-server && diff -r /original /src"
    engine.containers.run(tag, ["sh", "-c", script], mounts=[Mount("/original", str(source), "bind")], remove=True)


def test_a_newer_fork_builds_with_a_warning(build, origin):
    (origin / "cache-types.txt").write_text("f16, q8_0, turbo3, turbo4, turbo5")
    commit_all(origin)
    said = build("turboquant", "--arch", "70,86", "--ref", "work").stderr
    assert "this source may differ" in said and "does not take turbo2 for the V cache" in said


def test_the_fallback_is_taken_when_the_forks_dockerfile_fails(build, look, source):
    with (source / ".devops/cuda.Dockerfile").open("a") as file:
        file.write("RUN exit 100\n")
    done = build("turboquant", "--arch", "70,86", "--source", source, "--jobs", "999")
    assert "failed, so our fallback Dockerfile is used" in done.stderr and "llama-bench" in look()[1]


def test_a_network_failure_is_not_blamed_on_the_forks_dockerfile(build, source):
    with (source / ".devops/cuda.Dockerfile").open("a") as file:
        file.write("RUN printf 'Temporary failure %s\\n' resolving && exit 100\n")
    said = build("turboquant", "--arch", "70,86", "--source", source, "--jobs", "999").stderr
    assert "DNS or the network" in said and "Dockerfile failed" not in said


def test_a_bad_build_never_replaces_a_good_one(build, source, engine, tag):
    arguments = ["turboquant", "--fallback", "--arch", "70,86", "--source", source]
    build(*arguments)
    good = engine.images.get(tag).id

    (source / "cache-types.txt").write_text("f16, q8_0")
    assert "does not take turbo2, turbo3, turbo4" in build(*arguments, exit_code=1).stderr

    (source / "ggml/src/ggml.c").write_text("#error c++: fatal error: Killed signal terminated program cc1plus\n")
    said = build(*arguments, exit_code=1).stderr
    assert re.search(r"seen: /src/ggml/src/ggml.c:1:2: error:", said) and "--jobs" in said
    assert "ninja: build stopped" in Path(re.search(r"Read the full log: (.*)", said)[1]).read_text()
    assert engine.images.get(tag).id == good


def test_an_image_built_by_hand_keeps_a_name(build, source, engine, bases, tag):
    by_hand = engine.images.get(bases["runtime"])
    by_hand.tag(*tag.split(":"))
    build("cpu", "--source", source, "--cmake=-DMINE=1")
    assert engine.images.get(f"{tag}-before-qwenstack").id == by_hand.id != engine.images.get(tag).id


def test_the_vllm_layer_with_a_package_and_a_patch(run, engine, bases, tag, tmp_path):
    patch = '--- a/vllm/mine.py\n+++ b/vllm/mine.py\n@@ -0,0 +1 @@\n+print("patched")\n'
    (tmp_path / "1.patch").write_text(patch)
    arguments = ["build", "vllm-gb10", "--base-image", bases["vllm"], "--tag", tag]
    assert run(*arguments).returncode == 0
    done = run(*arguments, "--pip", "extra>=1", "--patches", tmp_path)
    assert done.returncode == 0, done.stderr
    config = engine.images.get(tag).attrs["Config"]
    assert "VLLM_MARLIN_USE_ATOMIC_ADD=1" in config["Env"] and "8000/health" in config["Healthcheck"]["Test"][-1]
    said = engine.containers.run(tag, ["-c", "import extra, vllm.mine"], entrypoint="python3", remove=True)
    assert said == b"extra is installed\npatched\n"

    (tmp_path / "2.patch").write_text(patch.replace("@@ -0,0 +1 @@", "@@ -1 +1 @@\n-no such line"))
    failed = run(*arguments, "--patches", tmp_path)
    assert failed.returncode == 1 and "1 out of 1 hunk" in failed.stderr


@pytest.fixture
def ensure(bases, tag, monkeypatch):
    """What `up` does about a recipe's image. True if it built."""

    def on_stand_ins(recipe):
        return replace(
            request_for(recipe, "70,86"), base_image=bases["devel"], runtime_image=bases["runtime"], jobs=999
        )

    def ensure(name, *settings):
        said = []
        workflow.ensure_image(load_recipe(name, settings).model_copy(update={"image": tag}), connect(), said.append)
        return bool(said)

    monkeypatch.setattr(workflow, "request_for", on_stand_ins)
    return ensure


def test_a_recipes_image_is_built_when_missing_or_from_another_ref(ensure, origin, engine, tag):
    first, second = git(origin, "rev-parse", "HEAD"), commit_all(origin)
    built = []
    for ref in (first, first, second, "work", "work"):
        did_build = ensure("cpu-demo", "build=cpu", f"build_ref={ref}")
        built.append((did_build, engine.images.get(tag).labels["org.opencontainers.image.revision"]))
    assert built == [(True, first), (False, first), (True, second), (True, second), (False, second)]


def test_up_uses_a_fallback_image_and_can_ask_for_one(ensure, build, look, origin):
    build("turboquant", "--fallback", "--arch", "70,86", "--ref", "work")
    assert not ensure("turboquant") and not ensure("turboquant", "build=turboquant-fallback")

    build("turboquant", "--arch", "70,86", "--ref", "work", "--jobs", "999")
    assert "llama-bench" not in look()[1]
    assert ensure("turboquant", "build=turboquant-fallback", "build_ref=work") and "llama-bench" in look()[1]


@pytest.mark.optin  # compresses and uploads the whole base image
def test_push(run, engine, source, on_bases, free_port, tmp_path):
    address = f"127.0.0.1:{free_port}"
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address}}
    (tmp_path / "registry.yml").write_text(json.dumps(settings))
    arguments = ["build", "cpu", "--source", source, *on_bases, "--cmake=-DMINE=1", "--push", "--tag", f"{address}/x:1"]
    with subprocess.Popen([program("docker-registry"), "serve", tmp_path / "registry.yml"]) as registry:
        try:
            done = run(*arguments)
            assert done.returncode == 0, done.stderr
            assert requests.get(f"http://{address}/v2/x/tags/list", timeout=10).json()["tags"] == ["1"]
        finally:
            registry.terminate()
            subprocess.run(["docker", "rmi", f"{address}/x:1"], capture_output=True)
