import re

import pytest
from ruamel.yaml import YAML

from qwenstack.compose.caches import image_folder
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.compose.render import render
from qwenstack.loading import load_recipe, with_changes
from qwenstack.runtime.daemon import Daemon
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.resolve import cache_variables
from tests.compose.config import compose_config

CACHES = {"/root/.cache/vllm", "/root/.cache/flashinfer", "/root/.triton", "/root/.nv"}


def kept(recipe, **variables):
    volumes = compose_config(render(recipe), **variables)["services"]["engine"]["volumes"]
    return {volume["target"]: volume["source"] for volume in volumes if volume["target"] in CACHES}


def test_every_cache_is_kept_per_image_under_the_cache_variable():
    first, same, other = (
        kept(load_recipe("gb10-fp8", [setting]), QWENSTACK_CACHE="/fast disk")
        for setting in ("context=8k", "name=second", "image=vllm/vllm-openai:v0.34.0")
    )
    assert first == same and first.keys() == CACHES
    assert len({*first.values(), *other.values()}) == 2 * len(CACHES)
    assert all(source.startswith("/fast disk/qwenstack-kernels/") for source in first.values())


@pytest.mark.parametrize(
    ("setting", "folder"),
    [
        ("context=8k", "/root/.triton/cache"),
        ("env.TRITON_CACHE_DIR=/mine", "/mine"),
        ("image=somebody/server:v0.28.0", None),  # its user may be unable to write there
    ],
)
def test_a_first_and_a_second_start_share_tritons_folder(setting, folder):
    service = compose_config(render(load_recipe("gb10-nvfp4", [setting])))["services"]["engine"]
    assert service["environment"].get("TRITON_CACHE_DIR") == folder


def test_any_image_name_gives_a_safe_folder_of_its_own():
    plain = "vllm/vllm-openai:v0.28.0"
    images = [plain, f"mirror.example:5000/hub/{plain}", "sha256:" + "a" * 64, "a/b:c", "a/b-c", "a/b:C", "a/.."]
    images += [f"{plain}@sha256:{digit * 64}" for digit in "01"] + [f"x:{'t' * 127}{end}" for end in "ab"]
    folders = [image_folder(image) for image in images]
    assert len({folder.lower() for folder in folders}) == len(images)
    assert all(re.fullmatch(r"\w[\w.-]{7,70}", folder) for folder in folders)
    assert folders[0].startswith("vllm-openai-v0.28.0-")


def test_a_recipe_can_mount_a_cache_itself():
    mounts = [{"source": "/mine", "target": "/root/.triton", "read_only": False}]
    assert kept(with_changes(load_recipe("gb10-fp8"), {"container": {"mounts": mounts}}))["/root/.triton"] == "/mine"


def test_up_settles_a_relative_cache_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QWENSTACK_CACHE", "relative")
    recipe = load_recipe("gb10-fp8")
    variables = cache_variables(recipe, DockerHost(Daemon("unix:///unused", None), None))
    assert all(folder.startswith(f"{tmp_path}/relative/") for folder in kept(recipe, **variables).values())


@pytest.mark.parametrize(("model", "store"), [("a/b", "persistentVolumeClaim"), ("/models/b", "emptyDir")])
def test_a_pod_keeps_them_too(model, store):
    recipe = load_recipe("gb10-fp8", [f"model={model}"])
    pod = next(YAML(typ="safe").load_all(render_kubernetes(recipe)))["spec"]["template"]["spec"]
    mounts = [mount for mount in pod["containers"][0]["volumeMounts"] if mount["mountPath"] in CACHES]
    assert len({mount["subPath"] for mount in mounts if image_folder(recipe.image) in mount["subPath"]}) == len(CACHES)
    (volume,) = [volume for volume in pod["volumes"] if volume["name"] in {mount["name"] for mount in mounts}]
    assert store in volume
