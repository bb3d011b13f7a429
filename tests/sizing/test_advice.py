"""Limits, remedies and the ladder."""

import json
import shlex

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from qwenstack.cli.fit_output import Fit
from qwenstack.cli.output import json_text
from qwenstack.engines import lint
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, with_changes
from qwenstack.recipe.builtins import builtin_names
from qwenstack.sizing.advice import as_options
from tests.sizing.gguf_maker import Design, make_model
from tests.sizing.planning import bare, beside, builtin, codes, ladder, machine, plan, report_on

EXPERTS_IN_RAM = {"cpu_experts", "ubatch_size", "load_mode"}
HARDWARE = {
    "gb10-fp8": machine("gb10", ram=128),
    "gb10-awq": machine("gb10", ram=128),
    "gb10-nvfp4": machine("gb10", ram=128),
    "gb10-pair": machine("gb10", ram=128),
    "desktop-16gb": machine("rtx5070ti", ram=24),
    "turboquant": machine("rtx3080", "v100", ram=47),
    "dense-27b": machine("rtx3090", ram=32),
    "datacenter-80gb": machine("h100"),
    "cpu-demo": machine(ram=4),
    "qwen3-embedding": machine(ram=4),
    "qwen3-reranker": machine(ram=4),
    "qwen38-27b-team": machine("rtx4090", ram=16),
    "qwen36-35b-cpu": machine(ram=32),
    "qwen38-flash-96gb": machine("rtx pro 6000", ram=32),
    "qwen38-flash-spark": machine("gb10", ram=128),
    "qwen38-27b-spark-gguf": machine("gb10", ram=64),
    "qwen35-9b-8gb": machine("rtx3070", ram=8),
    "qwen35-4b-6gb": machine(6, ram=8),
} | {
    f"{model}-{size}": host
    for model in ("qwen38-27b", "qwen36-35b")
    for size, host in {
        "12gb": machine("rtx4070", ram=32),
        "16gb": machine("rtx5070ti", ram=32),
        "24gb": machine("rtx3090", ram=16),
        "32gb": machine("rtx5090", ram=16),
        "dual": machine("rtx5070ti", "rtx5070ti", ram=16),
        "spark": machine("gb10", ram=128),
    }.items()
}


@pytest.mark.parametrize("name", [name for name in builtin_names() if not load_recipe(name).server])
def test_each_built_in_recipe_fits_its_hardware_offline(name, monkeypatch):
    monkeypatch.delattr("qwenstack.hub.on_hub.hub_model")
    planned = plan(load_recipe(name), HARDWARE[name])
    assert planned.fits
    assert planned.is_tight == (name == "turboquant")


def test_a_tight_fit_names_a_smaller_quant_that_is_not():
    (tight,) = report_on(load_recipe("turboquant"), HARDWARE["turboquant"]).findings
    roomier = load_recipe("turboquant", shlex.split(tight.fix.splitlines()[0])[1::2])
    assert (tight.code, roomier.model_file) == ("tight-fit", "Qwen3.6-35B-A3B-UD-Q4_K_S.gguf")
    assert not plan(roomier, HARDWARE["turboquant"]).is_tight


@pytest.mark.parametrize(
    ("recipe", "host"),
    [(builtin("dense-27b"), machine(22)), (builtin("datacenter-80gb", memory_share=0.92), machine(44))],
    ids=["llamacpp", "vllm"],
)
def test_the_longest_context_is_the_last_that_fits(recipe, host):
    longest = report_on(recipe, host).limits.longest_context
    assert plan(with_changes(recipe, {"context": longest}), host).fits
    assert not plan(with_changes(recipe, {"context": longest + 256}), host).fits


def test_the_most_sequences_are_the_last_that_fit():
    most = report_on(builtin("dense-27b", context=8192), machine(24, ram=128)).limits.most_sequences
    fits = [
        plan(builtin("dense-27b", context=8192 * n, parallel=n), machine(24, ram=128)).fits for n in (most, most + 1)
    ]
    assert most > 1
    assert fits == [True, False]


@pytest.mark.parametrize(
    ("name", "changes", "host", "cheapest"),
    [
        ("turboquant", {}, machine(16, 10), {"tensor_split"}),
        ("turboquant", {"cache_type_k": "f16", "cache_type_v": "f16"}, machine(23.5), {"cache_type_k", "cache_type_v"}),
        ("turboquant", {}, machine(16), EXPERTS_IN_RAM),
        ("turboquant", {}, machine(8, 8), EXPERTS_IN_RAM | {"tensor_split"}),
        ("desktop-16gb", {}, machine(16, ram=16), {"prompt_cache_mib"}),
        ("dense-27b", {"context": 262144}, machine(24), {"context"}),
        ("gb10-fp8", {"memory_share": 0.95}, HARDWARE["gb10-fp8"], {"memory_share"}),
        ("gb10-fp8", {"memory_share": 0.3}, HARDWARE["gb10-fp8"], {"memory_share"}),
        ("datacenter-80gb", {}, machine(40), {"model", "quantization"}),
    ],
)
def test_the_cheapest_change_comes_first_and_every_one_works_as_typed(name, changes, host, cheapest):
    report = report_on(builtin(name, **changes), host)
    assert not report.plan.fits
    assert report.remedies[0].changes.keys() == cheapest
    for remedy in report.remedies:
        typed = shlex.split(f"{as_options(changes)} {as_options(remedy.changes)}")[1::2]
        assert plan(load_recipe(name, typed), host).fits, typed


def test_changes_are_combined_when_no_single_one_does():
    recipe, host = builtin("turboquant", tensor_split=None), machine(8, ram=14)
    (remedy,) = report_on(recipe, host).remedies
    assert {"cpu_experts", "model_file", "prompt_cache_mib"} <= remedy.changes.keys()
    assert plan(with_changes(recipe, remedy.changes), host).fits


@pytest.mark.parametrize("name", ["cpu-demo", "desktop-16gb", "turboquant", "dense-27b", "gb10-fp8"])
def test_the_ladder_goes_down_even_from_a_recipe_that_seems_to_fit(name):
    recipe, host = load_recipe(name), HARDWARE[name]
    steps = ladder(recipe, host)
    assert 2 <= len(steps) <= 12
    needs = []
    for step in steps:
        smaller = with_changes(recipe, step.changes)
        assert not codes(lint(smaller), "error")
        assert step.gave_up.endswith(".")
        planned = plan(smaller, host)
        needs.append((planned.gpu_bytes or planned.ram_bytes) - planned.spare_cache // 2)
    assert needs == sorted(set(needs), reverse=True)
    assert steps[0].changes.keys() <= steps[-1].changes.keys()


def test_the_ladder_skips_what_cannot_fit():
    recipe, host = builtin("turboquant", tensor_split=None), machine(12)
    steps = ladder(recipe, host)
    assert steps[0].changes.keys() == EXPERTS_IN_RAM
    assert all(plan(with_changes(recipe, step.changes), host).fits for step in steps)


def test_a_lack_of_ram_moves_no_more_experts_there():
    steps = ladder(builtin("turboquant", cpu_experts=10), machine(10, 16), short_of="ram")
    assert steps[0].changes.keys() == {"prompt_cache_mib"}
    assert "cpu_experts" not in steps[-1].changes


def test_all_else_is_tried_before_other_weights_are_fetched():
    steps = ladder(load_recipe("gb10-fp8"), HARDWARE["gb10-fp8"])
    *_, last_without_download = (step for step in steps if "model" not in step.changes)
    assert {"batch_size", "context", "parallel"} <= last_without_download.changes.keys()


def test_too_small_a_cache_never_lowers_the_share():
    steps = ladder(load_recipe("gb10-fp8"), HARDWARE["gb10-fp8"], short_of="cache")
    assert steps[0].changes.keys() == {"batch_size"}
    assert "memory_share" not in steps[-1].changes


def test_the_ladder_needs_no_estimate(tmp_path):
    recipe = bare(make_model(tmp_path / "x.gguf", Design("mystery")), "-c 8192 -ngl 99")
    steps = ladder(recipe, machine(8))
    assert (steps[-1].changes["context"], steps[-1].changes["cache_type_k"]) == (1024, "q8_0")


def test_a_stack_that_is_still_loading_counts_in_full():
    recipe, host = load_recipe("dense-27b"), machine(32)
    assert not plan(recipe, beside(host, [recipe], [])).fits


@pytest.mark.parametrize("name", ["dense-27b", "gb10-fp8"])
def test_the_stack_being_replaced_does_not_count(name):
    recipe, host = load_recipe(name), HARDWARE[name]
    running = beside(host, [recipe], [])
    assert not plan(recipe, running).fits
    assert plan(recipe, beside(running, [], [recipe])).fits
    assert plan(recipe, beside(running, [], [None])).fits
    assert not plan(recipe, beside(running, [], [load_recipe("cpu-demo")])).fits


EXTREMES = st.sampled_from([1, 3, 300, 1 << 40])
ODD_TEXT = st.sampled_from(["0", "1", "7", "-1", "99999999999", "x", "(=CPU", "=CUDA9", "1,2", "none", "CUDA5", "1G"])
SIZED_FLAGS = (
    "override-tensor device split-mode fit-ctx fit-target ctx-checkpoints n-cpu-ffn kv-unified-per-slot "
    "tensor-parallel-size pipeline-parallel-size nnodes block-size kv-cache-memory-bytes"
)


@settings(max_examples=20)
@given(
    st.sampled_from(["turboquant", "desktop-16gb", "cpu-demo", "gb10-fp8"]),
    st.dictionaries(st.sampled_from(["context", "parallel", "batch_size", "speculative_tokens"]), EXTREMES | st.none()),
    st.dictionaries(st.sampled_from(SIZED_FLAGS.split()), ODD_TEXT, max_size=2),
    st.sampled_from([(), (64,), (24, 0.1), ("gb10",)]),
)
def test_any_settings_get_a_report(name, fields, flags, gpus):
    try:
        report = report_on(builtin(name, flags=flags, **fields), machine(*gpus))
    except InputError:
        reject()
    assert report.lines()
    assert json.loads(json_text(Fit.of_report(report)))["fits"] == (not codes(report.findings, "error"))
