"""docker-bake.hcl and qwenstack.images.bake must say the same."""

import json
import os
import subprocess

import pytest

from qwenstack.facts.host import Host
from qwenstack.facts.targets import target_named
from qwenstack.images.bake import bake_json, images_folder
from qwenstack.images.plan import plan_build
from qwenstack.images.request import BuildRequest
from qwenstack.loading import load_recipe

ROOT = images_folder().parent


def bake(*arguments, **variables):
    inherited = {name: os.environ[name] for name in os.environ if name in ("PATH", "HOME") or "DOCKER" in name}
    command = ["docker", "buildx", "bake", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_file(name, **variables):
    target = json.loads(bake("--print", name, **variables))["target"][name]
    target["dockerfile"] = target["dockerfile"].replace("cwd:/", str(ROOT))
    if "://" not in target["context"]:
        target["context"] = str(ROOT / target["context"])
    return target


def from_python(name, **options):
    target = target_named(name)
    options = ({"arch": "70,86"} if target.cuda else {}) | options
    plan = plan_build(BuildRequest(target, **options), Host())
    return json.loads(bake_json(plan))["target"][target.name]


@pytest.mark.parametrize("name", ["turboquant", "turboquant-fallback", "llamacpp", "cpu", "vulkan", "vllm-gb10"])
def test_defaults_agree(engine, name):
    assert from_file(name) == from_python(name)


@pytest.mark.parametrize(
    ("name", "variables", "options"),
    [
        ("turboquant", {"CUDA_ARCH": "121", "CUDA_VERSION": "13.0.2", "REF": "x"}, {"arch": "121", "ref": "x"}),
        (
            "turboquant-fallback",
            {"CUDA_VERSION": "12.6.3", "UBUNTU_VERSION": "22.04", "JOBS": "3"},
            {"cuda": "12.6", "jobs": 3},
        ),
        ("llamacpp", {"BUILD_IMAGE": "a", "RUNTIME_IMAGE": "b"}, {"base_image": "a", "runtime_image": "b"}),
        ("cpu", {"CMAKE_FLAGS": "-DA -DB"}, {"cmake": ("-DA", "-DB")}),
        ("vllm-gb10", {"VLLM_TAG": "v0.28.0", "PIP_PACKAGES": "ray"}, {"ref": "v0.28.0", "pip": ("ray",)}),
    ],
)
def test_variables_agree_with_options(engine, name, variables, options):
    assert from_file(name, **variables) == from_python(name, **options)


def test_the_fallback_target_is_the_fallback_option():
    assert from_python("turboquant-fallback") == from_python("turboquant", fallback=True)


def test_the_vllm_layer_has_the_gb10_recipes_environment():
    dockerfile = (images_folder() / "vllm-gb10/Dockerfile").read_text()
    environment = load_recipe("gb10-fp8").env
    assert environment and not [name for name, value in environment.items() if f"{name}={value}" not in dockerfile]


@pytest.mark.parametrize("name", ["turboquant", "turboquant-fallback"])
def test_bake_builds_without_qwenstack(engine, bases, source, tag, name):
    options = [f"--allow=fs.read={source}", "--load", f"--set={name}.tags={tag}"]
    bake(name, *options, SOURCE=str(source), BUILD_IMAGE=bases["devel"], RUNTIME_IMAGE=bases["runtime"])
    assert b"CMAKE_CUDA_ARCHITECTURES=70-real;86-real\n" in engine.containers.run(tag, remove=True)
