import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.engines.weights import needed_files
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe

SPLIT = ["BF16/m-BF16-00001-of-00002.gguf", "BF16/m-BF16-00002-of-00002.gguf"]
GGUFS = [*SPLIT, "README.md", "m-F16.gguf", "m-Q8_0.gguf", "m-UD-Q4_K_M.gguf", "mmproj-F16.gguf", "imatrix.gguf"]
DEMO = load_recipe("cpu-demo")


def llamacpp(**fields):
    return DEMO.model_copy(update={"model_file": None} | fields)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["m-UD-Q4_K_M.gguf"]),
        ({"model_file": "q8_0"}, ["m-Q8_0.gguf"]),
        ({"model_file": "F16"}, ["m-F16.gguf"]),
        ({"model_file": "BF16"}, SPLIT),
        ({"model_file": SPLIT[1]}, SPLIT),
        ({"model_file": "m-Q8_0.gguf", "projector": "mmproj-F16.gguf"}, ["m-Q8_0.gguf", "mmproj-F16.gguf"]),
        ({"model_file": "m-Q8_0.gguf", "projector": "/here/mmproj.gguf"}, ["m-Q8_0.gguf"]),
    ],
)
def test_llamacpp_needs_one_model(fields, expected):
    assert needed_files(llamacpp(**fields), GGUFS) == expected


def test_without_a_default_quant_the_first_model_is_taken():
    assert needed_files(llamacpp(), ["a-mmproj.gguf", "z.gguf", "b.gguf"]) == ["b.gguf"]


@pytest.mark.parametrize("fields", [{"model_file": "Q5_K_M"}, {"model_file": "no.gguf"}, {"projector": "no.gguf"}])
def test_a_wrong_name_lists_what_there_is(fields):
    with pytest.raises(InputError, match=r"m-Q8_0\.gguf"):
        needed_files(llamacpp(**fields), GGUFS)


def test_a_missing_part_is_named():
    with pytest.raises(InputError, match="has no file BF16/m-BF16-00002"):
        needed_files(llamacpp(), SPLIT[:1])


def test_vllm_needs_one_set_of_weights_and_the_small_files():
    small = ["chat_template.jinja", "config.json", "model.safetensors.index.json", "modeling.py", "tokenizer.model"]
    weights = ["layers-0.safetensors", "mtp.safetensors"]
    others = [".gitattributes", "README.md", "consolidated.safetensors", "onnx/model.onnx", "pytorch_model.bin"]
    assert needed_files(load_recipe("gb10-fp8"), sorted(small + weights + others)) == small + weights


def test_each_engine_refuses_the_other_s_repository():
    with pytest.raises(InputError, match=r"llama\.cpp recipe"):
        needed_files(load_recipe("gb10-fp8"), GGUFS)
    with pytest.raises(InputError, match="vLLM recipe"):
        needed_files(llamacpp(), ["config.json", "model.safetensors"])


_NAMES = st.lists(st.sampled_from(["m", "-", "Q8_0", "(", "/", "mmproj", "-00001-of-00002", ".gguf"])).map("".join)


@given(st.lists(_NAMES), st.none() | _NAMES)
def test_any_names_give_files_of_the_repository_or_a_refusal(names, wanted):
    try:
        needed = needed_files(llamacpp(model_file=wanted), names)
    except InputError:
        return
    assert needed
    assert set(needed) <= set(names)
