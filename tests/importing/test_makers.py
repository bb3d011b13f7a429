import pytest

from qwenstack.compose.render import render
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, with_changes
from tests.importing.helpers import engine_service, imported, notes_of, recipe_of, reloaded, rendered

OFFICIAL = "ghcr.io/ggml-org/llama.cpp:server"
BOTH = "--device /dev/dri --device=/dev/kfd:/dev/kfd --group-add video"


@pytest.mark.parametrize(
    ("launch", "maker", "backend", "gpus"),
    [
        (f"docker run {BOTH} {OFFICIAL}-rocm", "amd", "rocm", "all"),
        (f"docker run {BOTH} {OFFICIAL}-vulkan", "amd", "vulkan", "all"),
        (f"docker run {BOTH} mine/llama.cpp:1", "amd", "rocm", "all"),
        ("docker run --device /dev/dri/ mine/llama.cpp:1", "amd", "vulkan", "all"),
        ("docker run --device /dev/dri mine/llama.cpp:intel-vulkan", "intel", "vulkan", "all"),
        (f"podman run --device /dev/dri/renderD129 --device /dev/dri/card1 {OFFICIAL}-vulkan", "amd", "vulkan", "1"),
        (f"docker run --privileged {OFFICIAL}-rocm", "amd", "rocm", "all"),
        ("llama-server -dev ROCm0", "amd", "rocm", "all"),
        ("HSA_OVERRIDE_GFX_VERSION=11.0.0 llama-server", "amd", "rocm", "all"),
        ("./build-vulkan/bin/llama-server", "amd", "vulkan", "all"),
        ("llama-server -dev CUDA0", "nvidia", "cuda", "all"),
        (f"docker run --gpus all --device /dev/dri {OFFICIAL}-cuda", "nvidia", "cuda", "all"),
    ],
)
def test_a_launch_keeps_its_gpu(launch, maker, backend, gpus, tmp_path):
    result = imported(f"{launch} -hf a/b -c 4096")
    recipe = reloaded(result.data, tmp_path)
    assert (recipe.maker, recipe.gpu_backend.name, recipe.container.gpus) == (maker, backend, gpus)
    assert backend in recipe.image or recipe.image.startswith("mine/")
    assert "group-add" not in notes_of(result)


@pytest.mark.parametrize("launch", ["vllm/vllm-openai-rocm:latest a/b", f"{OFFICIAL}-intel -hf a/b"])
def test_a_back_end_that_no_recipe_can_name_keeps_its_devices_and_is_named(launch):
    result = imported(f"docker run --device /dev/dri {launch}")
    assert result.data["container"]["devices"] == ["/dev/dri"]
    assert "sized as for the CPU" in notes_of(result)


@pytest.mark.parametrize(
    "changes", [{}, {"backend": "rocm"}, {"backend": "rocm", "container": {"gpus": "0,2"}}, {"build": "vulkan"}]
)
def test_our_own_file_for_amd_comes_back(changes, tmp_path):
    text = render(with_changes(load_recipe("qwen38-27b-24gb"), {"maker": "amd"} | changes))
    before, after = engine_service(text), engine_service(rendered(recipe_of(text), tmp_path))
    for key in ("image", "devices", "group_add", "environment"):
        assert after[key] == before[key]


def test_a_router_is_refused_with_the_key_that_replaces_it():
    with pytest.raises(InputError) as refusal:
        imported("llama-server --models-dir /models")
    assert "more_models" in str(refusal.value)
