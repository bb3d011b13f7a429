import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack.errors import InputError
from qwenstack.facts.host import GIB
from qwenstack.facts.models.from_config import model_from_config
from tests.sizing.planning import bare, builtin, codes, machine, plan

SPARK = machine("gb10", ram=128)
LLAMA = {
    "model_type": "llama",
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
}
QWEN_27B = LLAMA | {
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 64,
    "hidden_size": 5120,
    "intermediate_size": 17408,
    "num_attention_heads": 24,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "vocab_size": 248320,
    "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 16,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 48,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
}


def as_first_released(**changes):
    """gb10-fp8 as it was when these figures were measured."""
    return builtin("gb10-fp8").model_copy(update={"engine_version": "0.20.0", "speculative_tokens": 2} | changes)


def logged(version, cache_gib, **changes):
    flags = builtin("gb10-fp8").flags | {"kv-cache-memory-bytes": str(round(cache_gib * GIB))}
    details = plan(as_first_released(engine_version=version, flags=flags, **changes), SPARK).details
    return details["logged_tokens"], details["logged_concurrency"]


def test_it_reproduces_published_start_up_logs():
    assert logged("0.24.0", 5.98, context=131072, speculative_tokens=0) == (567_978, 4.33)
    assert logged("0.24.0", 6.01, context=131072, speculative_tokens=0) == (569_878, 4.35)
    assert logged("0.20.0", 52.66, context=65536)[0] == 1_253_392
    assert logged("0.19.0", 47.95, context=32768, prefix_caching=False) == pytest.approx((1_142_736, 85.92), rel=0.002)


def test_the_share_gives_the_cache_that_a_spark_owner_reported():
    planned = plan(as_first_released(memory_share=0.7, batch_size=8192), SPARK)
    assert 0.97 <= planned.details["pool_bytes"] / GIB / 47.95 <= 1


@pytest.mark.parametrize(("drafts", "logged_gib"), [(2, 35.01), (0, 34.22)])
def test_only_speculation_loads_the_prediction_layer(drafts, logged_gib):
    planned = plan(builtin("gb10-fp8", speculative_tokens=drafts), SPARK)
    assert planned.usage.weights / GIB == pytest.approx(logged_gib, abs=0.05)


@pytest.mark.parametrize(
    ("card", "changes", "tokens"),
    [
        ("h200", {}, 1_378_944),
        ("h200", {"speculative_tokens": 0}, 1_530_080),
        ("h200", {"speculative_tokens": 0, "memory_share": 0.9}, 2_238_528),
    ],
)
def test_it_promises_a_little_less_than_vllm_gave(card, changes, tokens):
    assert 0.97 <= plan(as_first_released(**changes), machine(card)).details["logged_tokens"] / tokens <= 1


@pytest.mark.parametrize(
    ("cache", "drafts", "block", "request_gib"),
    [("fp8", 0, 2096, 2.6), ("fp8", 2, 2128, 3.0), ("auto", 0, 1056, 5.1), ("auto", 2, 1072, 5.8)],
)
def test_one_full_request(cache, drafts, block, request_gib):
    planned = plan(builtin("gb10-fp8", kv_cache_type=cache, speculative_tokens=drafts, memory_share=0.1), SPARK)
    assert planned.details["block_tokens"] == block
    assert (planned.usage.kv_cache + planned.usage.recurrent_state) / GIB == pytest.approx(request_gib, abs=0.06)
    assert not planned.fits


def test_a_spark_keeps_a_reserve_for_the_system():
    assert plan(builtin("gb10-fp8", memory_share=0.8), SPARK).fits
    greedy = plan(builtin("gb10-fp8", memory_share=0.92), SPARK)
    assert greedy.usage.total < SPARK.ram_total
    assert not greedy.fits


def test_the_share_must_be_free_at_the_start():
    host = machine("h100")
    assert plan(builtin("datacenter-80gb"), host).fits
    assert not plan(builtin("datacenter-80gb"), replace(host, gpus=(replace(host.gpus[0], memory_used=10 * GIB),))).fits


def test_tensor_parallelism_halves_the_weights():
    recipe = builtin("datacenter-80gb", flags={"tensor-parallel-size": 2})
    first, second, _ = plan(recipe, machine(32, 32)).devices
    assert first.usage.weights == second.usage.weights == pytest.approx(34.22 * GIB / 2, rel=0.001)
    assert codes(plan(recipe, machine(80)).findings, "error") == ["too-few-gpus"]


def test_a_local_checkpoint(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA), encoding="utf-16")
    for name in ("a.safetensors", "b.safetensors", "pytorch_model.bin"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(50_000_000)
    planned = plan(builtin("datacenter-80gb", model=str(tmp_path), context=8192), machine(80))
    assert planned.usage.weights == pytest.approx(100_000_000 + 131072 * 128 * 2, rel=1e-5)
    assert planned.usage.recurrent_state == 0
    assert planned.details["logged_tokens"] == pytest.approx(planned.details["pool_bytes"] / (128 * 1024), abs=16)


def test_a_config_alone_gives_the_published_size():
    assert model_from_config(json.dumps(LLAMA), "c", 0).size == pytest.approx(16.06e9, rel=0.002)
    hybrid = model_from_config(json.dumps({"model_type": "qwen3_5", "text_config": QWEN_27B}), "c", 0)
    assert (hybrid.shape.attention_layers, hybrid.shape.linear_layers) == (16, 48)
    assert hybrid.shape.parameters == pytest.approx(26.9e9, rel=0.005)
    assert "no weight files" in hybrid.warnings[0]


def test_a_config_alone_counts_the_prediction_layer_and_the_vision_tower():
    vision = {"depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "spatial_merge_size": 2}
    config = {"text_config": QWEN_27B | {"mtp_num_hidden_layers": 1}, "vision_config": vision}
    assert model_from_config(json.dumps(config), "c", 0).size == pytest.approx(55.6e9, rel=0.002)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "not a JSON object"),
        (json.dumps(LLAMA | {"model_type": "deepseek_v3"}), "unknown architecture 'deepseek_v3'"),
        (json.dumps(LLAMA | {"num_hidden_layers": 10**9}), "num_hidden_layers"),
        (json.dumps(LLAMA | {"hidden_size": None}), "hidden_size"),
    ],
    ids=["deep", "unknown", "huge", "missing"],
)
def test_a_bad_config_is_named(text, message):
    with pytest.raises(InputError, match=message):
        model_from_config(text, "config.json", 1)


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(sorted(QWEN_27B)), st.sampled_from([0, 1, 3, 2**30, -1, 0.5, "8", [], {}, None]))
)
def test_any_config_gives_a_model_or_a_clear_error(changes):
    try:
        model = model_from_config(json.dumps(QWEN_27B | changes), "config.json", 0)
    except InputError as error:
        assert "config.json" in str(error)
    else:
        assert plan(builtin("gb10-fp8"), SPARK, SimpleNamespace(of=lambda _: model)).usage.weights > 0


@pytest.mark.parametrize(
    ("model", "flags", "cards"),
    [
        (
            "RedHatAI/Qwen3.8-27B-INT4",
            "--language-model-only --kv-cache-dtype int4_per_token_head --kv-cache-memory-bytes 4831838208 "
            "--mamba-ssm-cache-dtype float16 --enable-prefix-caching --max-num-seqs 16 --max-model-len 65536",
            ["rtx4090"],
        ),
        (
            "unsloth/Qwen3.8-27B-NVFP4",
            "-tp 2 --language-model-only --no-enable-prefix-caching --kv-cache-dtype fp8 --max-model-len 118784 "
            "--kv-cache-memory-bytes 2450000000 --max-num-seqs 1 --max-num-batched-tokens 2048 "
            '--speculative-config {"method":"mtp","num_speculative_tokens":3}',
            ["rtx5060ti"] * 2,
        ),
        (
            "Qwen/Qwen3.6-27B-FP8",
            "-tp 2 --gpu-memory-utilization 0.88 --kv-cache-dtype fp8 --max-num-seqs 2 --max-num-batched-tokens 8192 "
            '--no-enable-prefix-caching --speculative-config {"method":"mtp","num_speculative_tokens":3}',
            ["rtx3090"] * 2,
        ),
    ],
    ids=["one 4090", "two 5060 Ti", "two 3090"],
)
def test_set_ups_that_their_owners_run_fit(model, flags, cards):
    assert plan(bare(model, flags, "vllm/vllm-openai:v0.30.0", engine="vllm"), machine(*cards)).shortfall == 0


def test_a_4_bit_checkpoint_without_vision_and_drafting_loads_what_its_owner_saw():
    assert plan(builtin("qwen38-27b-team"), machine("rtx4090")).usage.weights / GIB == pytest.approx(16.59, abs=0.1)
