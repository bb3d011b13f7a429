"""An AMD recipe in real Docker. The card's files are imitated, and its render node is /dev/null under another name.

The opt-in tests run real Vulkan llama.cpp on Mesa's software device, from the official image or from VULKAN_IMAGE.
"""

import os
import stat
from pathlib import Path

import openai
import pytest

import qwenstack
from qwenstack.doctor.examine import doctor
from qwenstack.errors import QwenstackError
from tests.host import fake_sysfs
from tests.rig.need import Unavailable, unavailable
from tests.rig.tools import call

GROUP = 992
ON_SOFTWARE = "env.GGML_VK_VISIBLE_DEVICES=0"  # llama.cpp passes over such a device unless it is named


@pytest.fixture(scope="module")
def vulkan_image():
    if "VULKAN_IMAGE" in os.environ:
        return os.environ["VULKAN_IMAGE"]
    image = qwenstack.load_recipe("desktop-16gb", ["maker=amd"]).image
    try:
        call("docker", "pull", image)
    except Unavailable as reason:
        unavailable(f"{reason}; name another image in VULKAN_IMAGE")
    return image


@pytest.fixture
def node(tmp_path, monkeypatch):
    fake_sysfs.install(tmp_path, monkeypatch, fake_sysfs.RX_7900_XTX)
    monkeypatch.setattr("qwenstack.host.drm.RENDER_NODES", str(tmp_path))
    try:
        os.mknod(path := tmp_path / "renderD128", stat.S_IFCHR | 0o660, Path(os.devnull).stat().st_rdev)
    except PermissionError:
        unavailable("making a device node needs root")
    os.chown(path, 0, GROUP)
    return path


@pytest.fixture
def on_amd(engine, node, small_model, stack_name, free_port):
    def recipe(image, *more):
        settings = ["maker=amd", "container.gpus=0", "gpu_layers=999", f"model={small_model}", f"port={free_port}"]
        return qwenstack.load_recipe("cpu-demo", [*settings, f"image={image}", *more], name=stack_name)

    return recipe


def deep_check(recipe):
    return next(found for found in doctor(recipe, deep=True).findings if found.code == "gpu-deep")


def assert_caught_on_the_cpu(recipe):
    with pytest.raises(QwenstackError) as refusal:
        qwenstack.up(recipe)
    assert refusal.value.findings[0].code == "cpu-fallback"
    assert "finds no GPU through Vulkan" in deep_check(recipe).cause


def test_the_node_and_its_group_reach_the_container(engine, on_amd, llama_image, node, stack_name):
    assert_caught_on_the_cpu(on_amd(llama_image))
    (container,) = engine.containers.list(all=True, filters={"label": f"io.qwenstack.stack={stack_name}"})
    given = container.attrs["HostConfig"]
    assert ([device["PathOnHost"] for device in given["Devices"]], given["GroupAdd"]) == ([str(node)], [str(GROUP)])


@pytest.mark.optin
def test_real_vulkan_answers(engine, on_amd, vulkan_image):
    recipe = on_amd(vulkan_image, ON_SOFTWARE, "flags.verbosity=4", "flash_attention=off")  # slow to compile there
    assert deep_check(recipe).severity == "info"
    stack = qwenstack.up(recipe)
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{recipe.port}/v1", api_key=stack.api_key)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    reply = client.chat.completions.create(model="any", messages=question, temperature=0, max_tokens=10)
    assert "Paris" in reply.choices[0].message.content
    assert b"Vulkan0 model buffer size" in engine.containers.get(stack.container_id).logs()


@pytest.mark.optin
def test_real_vulkan_without_a_gpu_is_caught_on_the_cpu(on_amd, vulkan_image):
    assert_caught_on_the_cpu(on_amd(vulkan_image))
