import io
import struct
from dataclasses import replace

import gguf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack.errors import InputError
from qwenstack.facts.models import gguf as reader
from qwenstack.facts.models.from_gguf import model_from_headers
from qwenstack.facts.models.ggml_types import BY_NUMBER
from qwenstack.hub.on_disk import gguf_model
from tests.sizing.gguf_maker import Design, make_model, make_split_model, metadata_of, tensors_of, text, write_gguf
from tests.sizing.planning import bare, machine, plan

HYBRID = Design("qwen35moe", vocabulary=300, experts=8, value_heads=16)
HUGE = 1 << 62


def header_of(data, size=None):
    stream = io.BytesIO(data)
    return reader.read_header(lambda _: stream.read(997), len(data) if size is None else size, "x.gguf")


def start(tensors=0, keys=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("gguf") / "hybrid.gguf", HYBRID)


def test_tensor_sizes_equal_those_of_the_gguf_package(hybrid):
    theirs = {tensor.name: int(tensor.n_bytes) for tensor in gguf.GGUFReader(hybrid).tensors}
    assert gguf_model(hybrid).tensors == theirs


def test_number_formats_equal_those_of_the_gguf_package():
    for number, ours in BY_NUMBER.items():
        kind = gguf.GGMLQuantizationType(number)
        assert ours == (kind.name.lower(), *gguf.GGML_QUANT_SIZES[kind])


def test_a_tensor_of_a_forks_type_is_sized_by_its_offset():
    entries = [text(name) + struct.pack("<IQIQ", 1, 256, 77, offset) for name, offset in (("b", 96), ("a", 0))]
    data = start(tensors=2) + b"".join(entries)
    header = header_of(data, size=len(data) + -len(data) % 32 + 96 + 64)
    assert {name: tensor.size for name, tensor in header.tensors.items()} == {"a": 96, "b": 64}


def test_only_the_header_is_read(shapes):
    with shapes["moe"].open("rb") as file:
        reader.read_header(file.read, shapes["moe"].stat().st_size, "x")
        assert file.tell() < 10 << 20


@pytest.mark.parametrize("part", [1, 3])
def test_split_files_add_up_whichever_is_named(tmp_path, hybrid, part):
    make_split_model(tmp_path, HYBRID, 3)
    split, whole = gguf_model(tmp_path / f"model-0000{part}-of-00003.gguf"), gguf_model(hybrid)
    assert (split.shape, split.tensors) == (whole.shape, whole.tensors)


def test_a_missing_part_is_named(tmp_path):
    first = make_split_model(tmp_path, HYBRID, 3)
    (tmp_path / "model-00002-of-00003.gguf").unlink()
    with pytest.raises(InputError, match=r"00002-of-00003\.gguf: there is no such file"):
        gguf_model(first)


def test_a_cut_download_is_sized_and_reported(tmp_path, hybrid):
    cut = tmp_path / "cut.gguf"
    cut.write_bytes(hybrid.read_bytes()[:100_000])
    model = gguf_model(cut)
    assert model.size == gguf_model(hybrid).size
    assert "incomplete" in model.warnings[0]
    assert not gguf_model(hybrid).warnings


@pytest.mark.parametrize("architecture", ["mamba2", "deepseek2", "gemma3", "qwen99"])
def test_an_unknown_architecture_is_named(tmp_path, architecture):
    with pytest.raises(InputError, match=f"unknown architecture '{architecture}'"):
        gguf_model(make_model(tmp_path / "x.gguf", Design(architecture)))


def test_heads_that_differ_by_layer_and_a_head_size_left_out(tmp_path):
    metadata = metadata_of(Design()) | {"llama.attention.head_count_kv": [1, 2, 0, 4]}
    del metadata["llama.attention.key_length"]
    shape = gguf_model(write_gguf(tmp_path / "x.gguf", metadata, tensors_of(Design()))).shape
    assert (shape.kv_heads, shape.key_size) == ((1, 2, 0, 4), 512 // 8)


def test_the_prediction_layer_is_loaded_only_for_speculation(tmp_path, hybrid):
    five = replace(HYBRID, layers=5)
    metadata = metadata_of(five) | {"qwen35moe.nextn_predict_layers": 1}
    path = write_gguf(tmp_path / "mtp.gguf", metadata, tensors_of(five))
    without, idle, drafting = (
        plan(bare(model, "-c 4096 -np 1", speculative_tokens=tokens), machine(24)).usage
        for model, tokens in ((hybrid, 0), (path, 0), (path, 3))
    )
    assert idle == without
    assert drafting.weights > idle.weights
    assert (drafting.kv_cache, drafting.recurrent_state) == (2 * idle.kv_cache, 4 * idle.recurrent_state)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "does not start as"),
        (b"<!DOCTYPE html>", "does not start as"),
        (start(version=1), "version 1"),
        (start(keys=1), "ends in the middle"),
        (start(keys=HUGE), "limit of 4,096 keys"),
        (start(tensors=HUGE), "limit of 32,768 tensors"),
        (start(keys=1) + struct.pack("<Q", HUGE), "bytes in a name"),
        (start(keys=1) + text("k") + struct.pack("<IQ", 8, HUGE), "bytes in its header"),
        (start(keys=1) + text("k") + struct.pack("<IIQ", 9, 8, HUGE), "strings"),
        (start(keys=1) + text("k") + struct.pack("<IIQ", 9, 4, HUGE), "bytes in its header"),
        (start(keys=1) + text("k") + struct.pack("<IIQQ", 9, 8, 2, 2**64 - 1), "bytes in its header"),
        (start(keys=1) + text("k") + struct.pack("<IIQ", 9, 9, 1), "type 9"),
        (start(keys=1) + text("general.alignment") + struct.pack("<II", 4, 0), "alignment"),
        (start(tensors=1) + text("t") + struct.pack("<I", 99), "dimensions"),
        (start(tensors=1) + text("t") + struct.pack("<IQQIQ", 2, HUGE, HUGE, 0, 0), "values in a tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_beyond_the_limits_is_refused_unread(data, message):
    with pytest.raises(InputError, match=message):
        header_of(data, size=1 << 40 if data else 0)


@pytest.fixture(scope="module")
def tiny_header(tmp_path_factory):
    metadata = {key: value for key, value in metadata_of(HYBRID).items() if not key.startswith("tokenizer")}
    tensors = dict(list(tensors_of(HYBRID).items())[:8])
    path = write_gguf(tmp_path_factory.mktemp("gguf") / "x.gguf", metadata | {"tokens": ["a", "bc"]}, tensors)
    return path.read_bytes()[:1500]


class OneModel:
    def __init__(self, model):
        self.of = lambda _: model


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 1499), st.binary(min_size=1, max_size=8)), max_size=3), st.integers(0, 6000))
def test_a_damaged_header_gives_a_plan_or_a_clear_error(tiny_header, edits, length):
    data = bytearray(tiny_header)
    for position, patch in edits:
        data[position : position + len(patch)] = patch
    try:
        model = model_from_headers([header_of(bytes(data[:length]))], "x.gguf")
    except InputError as error:
        assert "x.gguf" in str(error)
    else:
        assert plan(bare("/x.gguf"), machine(8), OneModel(model)).usage.total > 0


@settings(max_examples=150)
@given(st.data())
def test_any_value_for_a_dimension_gives_a_plan_or_a_clear_error(data):
    metadata = {key: value for key, value in metadata_of(HYBRID).items() if not isinstance(value, list)}
    odd = st.one_of(
        st.sampled_from([0, 1, 3, 512, 2**30, 2**32, -1, 1.5, "4", None]), st.tuples(*[st.integers(0, 3)] * 4)
    )
    metadata |= data.draw(st.dictionaries(st.sampled_from(sorted(metadata)), odd, max_size=3))
    header = reader.Header(metadata, {"token_embd.weight": reader.Tensor((512, 300), 1000)}, 0)
    try:
        model = model_from_headers([header], "x.gguf")
    except InputError as error:
        assert "x.gguf" in str(error)
    else:
        assert plan(bare("/x.gguf"), machine(8, 8), OneModel(model)).usage.total > 0
