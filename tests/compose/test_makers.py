"""What a stack says of its GPUs follows from the recipe's maker, and never from the machine."""

import json
import os
import subprocess

import pytest

from qwenstack import load_recipe, render
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.engines import lint
from qwenstack.errors import InputError
from qwenstack.facts.makers import makers
from tests.rig.need import program

OFFICIAL = "ghcr.io/ggml-org/llama.cpp:server-"
OTHERS = [(name, backend) for name, maker in makers().items() if name != "nvidia" for backend in maker.backends]


def as_compose_reads(recipe, **variables):
    command = [program("docker"), "compose", "--file=-", "config", "--format=json"]
    done = subprocess.run(command, input=render(recipe), env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]["engine"]


def sources(service):
    return [device["source"] for device in service["devices"]]


@pytest.mark.parametrize(("maker", "backend"), OTHERS)
def test_another_maker_gets_its_image_and_no_word_of_nvidia(maker, backend):
    recipe = load_recipe("qwen38-27b-24gb", [f"maker={maker.upper()}", f"backend={backend}"])
    compose, pod = render(recipe), render_kubernetes(recipe)
    assert recipe.image.startswith(OFFICIAL + backend)
    assert lint(recipe) == []
    assert f"{makers()[maker].kubernetes_resource}: 1" in pod
    assert [word for word in ("nvidia", "cuda") if word in (compose + pod).lower()] == []


@pytest.mark.parametrize(
    ("settings", "image", "backend"),
    [
        (["maker=amd", "backend=rocm", "maker=intel"], OFFICIAL + "vulkan", "vulkan"),
        (["maker=amd", "backend=rocm", "maker=amd"], OFFICIAL + "rocm", "rocm"),
        (["maker=amd", "maker=nvidia"], OFFICIAL + "cuda", "cuda"),
        (["maker=amd", "maker=null"], OFFICIAL + "cuda", "cuda"),
        (["maker=nvidia"], OFFICIAL + "cuda-b12407", "cuda"),
        (["image=mine/llama:b9246", "maker=amd"], "mine/llama:b9246", "vulkan"),
        (["image=mine/llama:rocm7-b9246", "maker=amd"], "mine/llama:rocm7-b9246", "rocm"),
        (["build=vulkan", "maker=amd"], "qwenstack/llamacpp:vulkan-server", "vulkan"),
    ],
)
def test_only_an_image_for_another_back_end_is_swapped(settings, image, backend):
    recipe = load_recipe("desktop-16gb", settings)
    assert (recipe.image[: len(image)], recipe.gpu_backend.name) == (image, backend)
    assert bool(recipe.build) == image.startswith("qwenstack/")


def test_a_build_for_another_back_end_is_swapped_if_inherited_and_refused_if_asked_for():
    inherited = load_recipe({"extends": "desktop-16gb", "build": "llamacpp"}, ["maker=amd"])
    assert inherited.image.startswith(OFFICIAL + "vulkan") and not inherited.build
    with pytest.raises(InputError, match="is built for CUDA"):
        render(load_recipe("desktop-16gb", ["build=llamacpp", "maker=amd"]))


@pytest.mark.parametrize(
    ("name", "settings", "fix"),
    [
        ("desktop-16gb", ["maker=amd", f"image={OFFICIAL}cuda-b9246"], "--set maker=nvidia"),
        ("desktop-16gb", [f"image={OFFICIAL}rocm-b12627"], "--set maker=amd"),
        ("desktop-16gb", ["maker=amd", "backend=vulkan", f"image={OFFICIAL}rocm-b12627"], "--set backend=rocm"),
        ("datacenter-80gb", ["maker=amd"], "qwenstack init"),
    ],
)
def test_what_cannot_run_together_is_an_error(name, settings, fix):
    (found,) = [each for each in lint(load_recipe(name, settings)) if each.code == "wrong-backend"]
    assert (found.severity, fix in found.fix) == ("error", True)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["maker=ati"], "'nvidia', 'amd' or 'intel'"),
        (["backend=rocm"], "cuda while maker is nvidia"),
        (["maker=intel", "backend=rocm"], "vulkan while maker is intel"),
        (["maker=ati", "backend=rocm"], "'nvidia', 'amd' or 'intel'"),
        (["maker=amd", "container.gpus=GPU-aa"], "only NVIDIA's have UUIDs"),
    ],
)
def test_bad_values_are_named(settings, said):
    with pytest.raises(InputError, match=said):
        load_recipe("desktop-16gb", settings)


def test_the_machines_nodes_and_group_come_as_variables(engine):
    settings = ["maker=amd", "backend=rocm", "container.gpus=0,1", "container.devices=/dev/kfd"]
    variables = {"QWENSTACK_GPU_1": "/dev/dri/renderD131", "QWENSTACK_GPU_GROUP": "992"}
    service = as_compose_reads(load_recipe("desktop-16gb", settings), **variables)
    assert sources(service) == ["/dev/dri/renderD128", "/dev/dri/renderD131", "/dev/kfd"]
    assert (service["group_add"], "deploy" in service) == (["992"], False)


@pytest.mark.parametrize("card", ["rx7900xtx", "strix-halo"])
def test_real_compose_accepts_what_init_writes(engine, run, tmp_path, card):
    written = run("init", "--gpu", card, "-o", tmp_path / "amd.yml")
    assert "No AMD GPU has run these settings" in written.stderr
    service = as_compose_reads(load_recipe(tmp_path / "amd.yml"))
    assert service["image"].startswith(OFFICIAL + "vulkan")
    assert (sources(service), service["group_add"]) == (["/dev/dri"], ["0"])


def test_cdi_names_each_gpu(engine):
    service = as_compose_reads(load_recipe("desktop-16gb", ["container.cdi=true", "container.gpus=0,GPU-aa"]))
    (request,) = service["deploy"]["resources"]["reservations"]["devices"]
    assert (request["driver"], request["device_ids"]) == ("cdi", ["nvidia.com/gpu=0", "nvidia.com/gpu=GPU-aa"])
