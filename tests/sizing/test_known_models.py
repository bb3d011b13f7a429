"""The shipped shapes and sizes against figures that were published apart from them."""

import pytest
from pydantic import ValidationError

from qwenstack.engines.known_models import known_model, known_quants
from qwenstack.facts.families import family_of
from qwenstack.facts.models.entries import ModelEntry, entries_named, entry_of, model_entries
from tests.sizing.planning import UPSTREAM, bare

QUANTS = [quant for entry in model_entries() for repository in entry.gguf for quant in known_quants(repository)]


@pytest.mark.parametrize("quant", QUANTS, ids=lambda quant: quant.name)
def test_every_gguf_is_sized_without_the_hub(quant):
    model = known_model(bare(quant.changes["model"], image=UPSTREAM, model_file=quant.name))
    assert model.size + model.table_bytes == pytest.approx(quant.size, abs=12e6)
    assert 2.5 < model.bits < 9
    last = model.shape.layers
    assert bool(model.shape.draft_layers) == any(name.startswith(f"blk.{last}.") for name in model.tensors)
    assert family_of(quant.changes["model"]).hybrid == bool(model.shape.linear)


def test_a_model_has_the_same_family_by_its_name_and_by_its_file():
    for entry in model_entries():
        assert {family_of(repository).title for repository in entry.repositories} == {entry.family}


@pytest.mark.parametrize("aim", ["coding", "chat"])
def test_the_scores_for_an_aim_share_one_benchmark(aim):
    assert len({entry.scores[aim].benchmark for entry in model_entries() if entry.picks}) == 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"version": 2}, "version"),
        ({"scores": {}}, "needs a score"),
        ({"config": {"model_type": "qwen4_exp"}}, "hidden_size"),
        ({"picks": [{"recipe": "x", "repositories": ["some/other"]}]}, "some/other"),
        ({"gguf": {"a/b": {"files": {"x-00001-of-00002.gguf": {"bytes": 1}}}}}, "x-00002-of-00002.gguf"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(changes, said):
    with pytest.raises(ValidationError, match=said):
        ModelEntry.model_validate(entry_of("Qwen/Qwen3.8-Flash-Next").model_dump() | changes)


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("qwen3.8", ["Qwen3.8-27B", "Qwen3.8-Flash-Next"]),
        (" Qwen3.8:27B", ["Qwen3.8-27B"]),
        ("qwen3.6:35b", ["Qwen3.6-35B-A3B"]),
        ("qwen3:4b", ["Qwen3-4B"]),
        ("qwen4:latest", ["Qwen4-35B-A3B"]),
        ("qwen3.8:2", []),
    ],
)
def test_a_short_name_finds_its_models(name, titles):
    assert [entry.title for entry in entries_named(name)] == titles


# The Hub's parameter counts, less the vision tower, which is half the bytes of a 16-bit projector.
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Qwen3.5-2B", 2_274_069_824 - 668_227_264 // 2),
        ("Qwen3.5-9B", 9_653_104_368 - 918_166_080 // 2),
        ("Qwen3.8-27B", 27_781_427_952 - 927_607_488 // 2),
        ("Qwen3.5-35B-A3B", 35_951_822_704 - 899_283_648 // 2),
        ("Qwen3.8-Flash-Next", 179_999_981_459 - 904_004_000 // 2),
        ("Qwen3-4B", 4_022_468_096),
        ("Qwen3-14B", 14_768_307_200),
        ("Qwen3-Coder-30B-A3B-Instruct", 30_532_122_624),
        ("Qwen3-Coder-Next", 79_674_391_296),
    ],
)
def test_a_shape_gives_the_published_parameter_count(name, parameters):
    shape = entry_of(f"Qwen/{name}").shape
    # A shape always counts one shared expert, which the mixtures without linear attention lack.
    tolerance = 0.01 if shape.experts and not shape.linear else 0.002
    counted = shape.parameters + shape.draft_parameters + shape.table_parameters
    assert counted == pytest.approx(parameters, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("unsloth/Qwen3.8-27B-GGUF", "Qwen3.8"),
        ("Qwen/Qwen3-8B", "Qwen3"),
        ("Qwen/Qwen3-0.6B", "Qwen3"),
        ("Qwen/Qwen3.5-0.8B", "small Qwen3.5"),
        ("Qwen/Qwen3.5-27B", "Qwen3.5"),
        ("Qwen/Qwen3-30B-A3B-Instruct-2507", "Qwen3-Instruct"),
        ("Qwen/Qwen3-Coder-30B-A3B-Instruct", "Qwen3-Coder"),
        ("unsloth/Qwen3-Coder-Next-GGUF", "Qwen3-Coder-Next"),
        ("Qwen/Qwen2.5-7B-Instruct", "Qwen2.5"),
        ("Qwen/Qwen3-Embedding-8B", "Qwen3-Embedding"),
    ],
)
def test_families(name, title):
    assert family_of(name).title == title


@pytest.mark.parametrize(
    ("name", "preset", "figures"),
    [
        ("Qwen3.8-27B", "coding", (1.0, 0.95, 0)),
        ("Qwen3.8-27B", "chat", (1.0, 0.95, 0)),
        ("Qwen3.6-27B-Q4_K_M.gguf", "chat", (1.0, 0.95, 0)),
        ("Qwen3.6-35B-A3B", "chat", (1.0, 0.95, 1.5)),
        ("Qwen3.5-397B-A17B", "chat", (0.6, 0.95, 0)),
        ("Qwen3.5-122B-A10B", "chat", (1.0, 0.95, 1.5)),
        ("Qwen3.5-2B", "non-thinking", (1.0, 1.0, 2.0)),
        ("Qwen3.5-27B", "non-thinking", (0.7, 0.8, 1.5)),
    ],
)
def test_sampling_is_that_of_the_models_own_card(name, preset, figures):
    sampling = family_of(name).preset(preset)
    assert (sampling["temperature"], sampling["top_p"], sampling["presence_penalty"]) == figures
