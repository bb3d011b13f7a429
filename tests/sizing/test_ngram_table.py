"""Qwen3.8-Flash-Next and Qwen4: sparse attention, and an n-gram table that stays on disk."""

import json

import pytest

from qwenstack.facts.host import GIB, MIB
from qwenstack.facts.models.entries import entry_of
from qwenstack.facts.models.from_config import model_from_config
from qwenstack.facts.models.from_gguf import model_from_headers
from qwenstack.facts.models.gguf import Header, Tensor
from qwenstack.loading import with_changes
from tests.sizing.planning import builtin, codes, machine, plan, report_on

SPARK = machine("gb10", ram=128)
FLASH_NEXT = entry_of("Qwen/Qwen3.8-Flash-Next")


@pytest.mark.parametrize(
    ("changes", "gib", "error"), [({"context": 131072, "drafting": "none"}, 82.5, 0.03), ({}, 88693 / 1024, 0.05)]
)
def test_it_is_near_what_its_owner_measured_on_a_spark(changes, gib, error):
    """The figures are hasso5703/dgx-spark-qwen38's, without the drafter and with it."""
    usage = plan(builtin("qwen38-flash-spark", **changes), SPARK).usage
    assert (usage.total - usage.prompt_cache) / GIB == pytest.approx(gib, rel=error)


@pytest.mark.parametrize("mode", [None, "off"])
def test_a_spark_is_kept_from_loading_the_table(mode):
    recipe = builtin("qwen38-flash-spark", flags={"lazy-mode": mode})
    report = report_on(recipe, SPARK)
    assert codes(report.findings, "error") == ["does-not-fit"]
    assert report.remedies[0].changes == {"flags": {"lazy-mode": "on"}}


def test_beside_a_card_the_table_stays_on_disk_by_default():
    host = machine("rtx pro 6000")
    held = [plan(builtin("qwen38-flash-96gb", flags={"lazy-mode": mode}), host).ram_bytes for mode in (None, "off")]
    assert held[1] - held[0] == 28_800_138_432


@pytest.mark.parametrize("model_type", ["qwen4_exp", "qwen4_moe"])
def test_vllm_holds_the_table_unless_it_is_told_not_to(model_type, tmp_path):
    config = {"model_type": model_type, "text_config": FLASH_NEXT.config | {"model_type": f"{model_type}_text"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    recipe = builtin("datacenter-80gb", model=str(tmp_path), image="vllm/vllm-openai:v0.36.0")
    on_disk = with_changes(recipe, {"flags": {"engram-config": {"disk_offload": True}}})
    whole, without = (plan(each, machine("1024GiB")).usage.weights for each in (recipe, on_disk))
    assert (whole - without) / 102.4e9 == pytest.approx(1, rel=0.001)


def test_a_dense_qwen4_has_no_table():
    config = entry_of("Qwen/Qwen3.8-27B").config | {"model_type": "qwen4", "indexer_head_dim": 256}
    assert model_from_config(json.dumps(config), "config.json", 55 * GIB).size == pytest.approx(55 * GIB, abs=MIB)


def test_a_header_gives_the_table_apart_from_the_weights():
    values = {"block_count": 4, "embedding_length": 64, "context_length": 512, "attention.head_count": 2}
    values |= {f"ssm.{key}": 4 for key in ("time_step_rank", "group_count", "state_size", "inner_size", "conv_kernel")}
    metadata = {f"qwen4exp.{key}": value for key, value in (values | {"attention.indexer.key_length": 128}).items()}
    tensors = {"token_embd.weight": Tensor((64, 100), 7), "per_layer_token_embd.weight": Tensor((16, 1000), 9000)}
    model = model_from_headers([Header(metadata | {"general.architecture": "qwen4exp"}, tensors, 0)], "a.gguf")
    assert (model.size, model.table_bytes, model.shape.index_size) == (7, 9000, 128)
