import json
from dataclasses import replace

import pytest

from qwenstack.errors import InputError
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.targets import target_named
from qwenstack.images.bake import bake_json
from qwenstack.images.plan import fitted_to_source, plan_build
from qwenstack.images.request import BuildRequest
from qwenstack.loading import load_recipe

TWO_CARDS = Host(
    gpus=(Gpu(0, "RTX 3080", capability=86), Gpu(1, "V100", capability=70)),
    driver_cuda="13.0",
    threads=16,
    ram_available=40 * GIB,
)
OLD_DRIVER = replace(TWO_CARDS, driver_cuda="12.4")


def planned(name="turboquant", host=TWO_CARDS, **options):
    return plan_build(BuildRequest(target_named(name), **options), host)


def arguments(name, host=TWO_CARDS, **options):
    return json.loads(bake_json(planned(name, host, **options)))["target"][name]["args"]


def test_the_hosts_gpus_decide():
    assert arguments("turboquant")["CUDA_DOCKER_ARCH"] == "70-real;86-real"
    with pytest.raises(InputError, match="--arch"):
        planned(host=Host())


def test_the_driver_counts_only_for_an_image_that_runs_here():
    assert planned(host=OLD_DRIVER).toolkit.release == "12.4.1"
    assert planned(host=OLD_DRIVER, arch="120").toolkit.release == "12.8.1"


@pytest.mark.parametrize("options", [{"portable": True}, {"platform": "linux/amd64"}, {"push": True, "tag": "a/b:c"}])
def test_an_image_for_other_machines_ignores_the_driver(options):
    assert planned(host=OLD_DRIVER, **options).toolkit.release == "12.8.1"


def test_free_ram_bounds_the_jobs():
    small = replace(TWO_CARDS, ram_available=6 * GIB)
    assert [arguments("cpu", host)["JOBS"] for host in (TWO_CARDS, small, Host())] == ["", "4", ""]
    assert arguments("cpu", small, jobs=9)["JOBS"] == "9"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"host": OLD_DRIVER}, "gcc 14"),
        ({"jobs": 4}, "--jobs allows only 4"),
        ({"host": replace(TWO_CARDS, ram_available=GIB)}, "free RAM allows only 1"),
        ({"cmake": ("-DA=1",)}, "no CMake flags"),
    ],
)
def test_the_fallback_is_taken_when_the_forks_file_cannot_serve(options, reason):
    plan = planned(**options)
    assert reason in plan.notice and not plan.uses_fork_dockerfile


def test_the_fallback_is_taken_when_the_forks_file_has_changed_or_gone(source):
    assert fitted_to_source(planned(), source).uses_fork_dockerfile
    file = source / ".devops/cuda.Dockerfile"
    file.write_text(file.read_text().replace("ARG CUDA_DOCKER_ARCH", "ARG ARCH"))
    assert "has no CUDA_DOCKER_ARCH" in fitted_to_source(planned(), source).notice
    file.unlink()
    assert "is missing" in fitted_to_source(planned(), source).notice


def test_a_mirrors_devel_image_implies_its_version_and_its_smaller_flavours():
    mirror = "mirror.example:5000/nvidia/cuda:12.9.1-{}-ubuntu24.04"
    fork, ours = (arguments(name, base_image=mirror.format("devel")) for name in ("turboquant", "llamacpp"))
    assert (fork["BASE_CUDA_RUN_CONTAINER"], fork["CUDA_VERSION"]) == (mirror.format("runtime"), "12.9.1")
    assert ours["RUNTIME_IMAGE"] == mirror.format("base")


@pytest.mark.parametrize(
    ("recipe", "name"),
    [("turboquant", "turboquant"), ("desktop-16gb", "llamacpp"), ("cpu-demo", "cpu"), ("gb10-fp8", "vllm-gb10")],
)
def test_one_setting_points_a_recipe_at_the_default_tag(recipe, name):
    assert load_recipe(recipe, [f"build={name}"]).image == planned(name).tag


def test_the_vllm_layer_is_named_after_its_base():
    assert planned("vllm-gb10", ref="v0.28.0").tag == load_recipe("gb10-nvfp4", ["build=vllm-gb10"]).image
    assert arguments("vllm-gb10", ref="v0.28.0")["BASE_IMAGE"] == load_recipe("gb10-nvfp4").image


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("turbo", {}, "turboquant-fallback, llamacpp"),
        ("cpu", {"arch": "86"}, "--arch does not apply"),
        ("cpu", {"pip": ("ray",)}, "--pip does not apply"),
        ("cpu", {"ref": "--upload-pack=x"}, "cannot be a branch"),
        ("cpu", {"tag": "My Image"}, "not an image name"),
        ("cpu", {"tag": "a@sha256:" + "0" * 64}, "one exact image"),
        ("cpu", {"push": True}, "--tag"),
        ("cpu", {"platform": "linux/amd64,linux/arm64"}, "one at a time"),
        ("vllm-gb10", {"pip": ("git+https://me:hunter2@example.com/x",)}, "secret"),
        ("llamacpp", {"base_image": "m/cuda:13.2.1-devel-ubuntu24.04", "arch": "86"}, "gibberish"),
        ("llamacpp", {"base_image": "m/cuda:12.9.1-devel-ubuntu24.04", "cuda": "12.8"}, "base image has CUDA 12.9"),
    ],
)
def test_senseless_requests_are_refused(name, options, said):
    with pytest.raises(InputError, match=said):
        planned(name, **options)


def test_folders_are_checked(source, tmp_path):
    for name, options, said in [
        ("cpu", {"source": tmp_path / "none"}, "no CMakeLists"),
        ("cpu", {"source": source, "ref": "main"}, "only one"),
        ("vllm-gb10", {"patches": source}, r"no \*.patch"),
    ]:
        with pytest.raises(InputError, match=said):
            planned(name, **options)


def test_print_and_refusals_need_no_docker_git_or_network(run, tmp_path):
    bare = {"PATH": str(tmp_path)}
    printed = run("build", "turboquant", "--arch", "sm_86", "--fallback", "--print", env=bare)
    assert json.loads(printed.stdout)["target"]["turboquant"]["args"]["CUDA_DOCKER_ARCH"] == "86-real"
    refused = run("build", "turboquant", "--arch", "70", "--cuda", "13.0", env=bare)
    assert refused.returncode == 2 and "sm_70" in refused.stderr
