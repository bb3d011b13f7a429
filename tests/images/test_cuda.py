import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.errors import InputError
from qwenstack.facts.cuda import image_cuda_version, newest_cuda_for_driver, parse_architectures, parse_version
from qwenstack.images.toolkit import choose_toolkit


@pytest.mark.parametrize(
    "text", ["70,86", "70;86", '"70;86"', "7.0,8.6", "SM_86 sm_70", "86-real;70-real,86", "70, 86,"]
)
def test_architectures_as_people_write_them(text):
    assert parse_architectures(text) == (70, 86)


@pytest.mark.parametrize("text", ["", ",", "native", "8", "999", "71", "70,x", "8.6.1", "-86", "\u0668\u0666"])
def test_other_text_is_no_architecture(text):
    with pytest.raises(InputError, match="compute_cap"):
        parse_architectures(text)


@given(st.text("0126789.,; _sma"))
def test_architectures_are_refused_or_read_back_the_same(text):
    try:
        found = parse_architectures(text)
    except InputError:
        return
    assert found and parse_architectures(",".join(map(str, found))) == found


@pytest.mark.parametrize(
    ("architectures", "driver", "asked", "image"),
    [
        ((70, 86), None, None, "12.8.1-devel-ubuntu24.04"),
        ((70, 86), "13.0", None, "12.8.1-devel-ubuntu24.04"),
        ((86,), "12.7", None, "12.6.3-devel-ubuntu22.04"),
        ((86,), "12.2", None, "12.2.2-devel-ubuntu22.04"),
        ((121,), "13.2", None, "13.0.2-devel-ubuntu24.04"),
        ((70, 121), None, None, "12.9.1-devel-ubuntu24.04"),
        ((120,), None, "13", "13.0.2-devel-ubuntu24.04"),
        ((120,), None, "12.8.0", "12.8.0-devel-ubuntu24.04"),
        ((120,), None, "13.5", "13.5.0-devel-ubuntu24.04"),
    ],
)
def test_the_toolkit_follows_from_gpus_and_driver(architectures, driver, asked, image):
    toolkit = choose_toolkit(architectures, driver and parse_version(driver), asked, "llamacpp")
    assert toolkit.image("devel") == f"nvidia/cuda:{image}"


@pytest.mark.parametrize(
    ("architectures", "driver", "asked", "said"),
    [
        ((70, 86), None, "13.0", r"sm_70 was dropped(.|\n)*--cuda 12.8"),
        ((120,), None, "12.6", "sm_120 needs CUDA 12.8"),
        ((86,), None, "13.2.1", "gibberish"),
        ((86,), None, "12.7", "no such release"),
        ((86,), None, "latest", "not a CUDA version"),
        ((70, 110), None, None, "No one CUDA version"),
        ((120,), "12.4", None, "driver to 570"),
        ((86,), "12.4", "12.8", "--cuda 12.4"),
    ],
)
def test_impossible_toolkits_are_refused(architectures, driver, asked, said):
    with pytest.raises(InputError, match=said):
        choose_toolkit(architectures, driver and parse_version(driver), asked, "llamacpp")


@pytest.mark.parametrize(
    ("driver", "cuda"), [("580.65.06", (13, 0)), ("565.57", (12, 6)), ("470.1", None), ("N/A", None)]
)
def test_newest_cuda_for_a_driver(driver, cuda):
    assert newest_cuda_for_driver(driver) == cuda


@pytest.mark.parametrize(
    ("image", "cuda"),
    [
        ("vllm/vllm-openai:v0.20.0-aarch64-cu130-ubuntu2404", (13, 0)),
        ("vllm/vllm-openai:v0.22.1-cu129", (12, 9)),
        ("vllm/vllm-openai:v0.35.0@sha256:" + "0" * 64, (13, 2)),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda-b9246", (12, 8)),
        ("ghcr.io/ggml-org/llama.cpp:server-cuda13", None),
        ("nvidia/cuda:12.6.3-base-ubuntu22.04", (12, 6)),
        ("ghcr.io/ggml-org/llama.cpp:server-b9246", None),
        ("thetom-llama-cpp-turboquant:cuda-server", None),
    ],
)
def test_cuda_version_of_an_image(image, cuda):
    assert image_cuda_version(image) == cuda
