"""Drafting, the tensor split mode and the expert cache: what they take, and where they are refused."""

from dataclasses import replace

import pytest

from qwenstack.engines import lint, settings_for
from qwenstack.facts.host import MIB
from tests.sizing.gguf_maker import QWEN_27B, QWEN_35B, make_model
from tests.sizing.planning import UPSTREAM, bare, builtin, codes, machine, plan

DRAFTING = "--spec-type draft-mtp --spec-draft-n-max"
WHOLE = "-ngl 999 -c 32768 -np 1"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafting")
    designs = {"dense": replace(QWEN_27B, layers=8), "experts": replace(QWEN_35B, layers=8)}
    return {name: make_model(folder / f"{name}.gguf", replace(one, draft_layers=1)) for name, one in designs.items()}


# What llama.cpp b12651 logged on a CPU, in MiB and for both contexts: model, KV, recurrent and compute buffers.
@pytest.mark.parametrize(
    ("file", "flags", "logged"),
    [
        ("dense", f"-c 32768 -np 1 -ctk q8_0 -ctv q8_0 {DRAFTING} 2", (4856.83, 264, 56.11, 314.04)),
        ("dense", f"-c 131072 -np 2 -ub 1024 -ctkd q8_0 -ctvd q8_0 {DRAFTING} 4", (4856.83, 1296, 187.03, 716.09)),
        ("experts", f"-c 32768 -np 1 -ctk q8_0 -ctv q8_0 {DRAFTING} 2", (5435.23, 132, 37.69, 184.04)),
        ("experts", f"-c 131072 -np 2 -ub 1024 -ctkd q8_0 -ctvd q8_0 {DRAFTING} 4", (5435.23, 648, 125.62, 488.09)),
    ],
)
def test_drafting_takes_what_a_current_build_logs(files, file, flags, logged):
    usage = plan(bare(files[file], flags, UPSTREAM, container={"gpus": "none"}), machine()).usage
    assert [usage.weights / MIB, usage.kv_cache / MIB, usage.recurrent_state / MIB] == pytest.approx(
        logged[:3], abs=0.01
    )
    assert 0 <= usage.compute / MIB - logged[3] < 220


def test_drafting_counts_among_other_kinds_of_speculation_and_can_be_turned_off(files):
    recipe = bare(files["dense"], "--spec-type ngram-mod,draft-mtp", UPSTREAM)
    assert settings_for(recipe).draft_tokens == 3
    assert settings_for(recipe.model_copy(update={"speculative_tokens": 0})).draft_tokens == 0


def test_a_file_without_the_layer_is_refused_and_one_with_it_is_named():
    planned = plan(builtin("dense-27b", speculative_tokens=2), machine(32))
    (refusal,) = planned.findings
    assert (planned.fits, refusal.code) == (False, "no-mtp-layers")
    assert "--set model=unsloth/Qwen3.6-27B-MTP-GGUF" in refusal.fix
    assert plan(builtin("dense-27b", speculative_tokens=2, model="unsloth/Qwen3.6-27B-MTP-GGUF"), machine(32)).fits


@pytest.mark.parametrize(
    ("flags", "first", "code"),
    [
        (f"{DRAFTING} 2", 9180, "mtp-unsupported"),
        ("-sm tensor", 8738, "split-mode-tensor"),
        ("--moe-cache-mib 1024", 11718, "expert-cache-unsupported"),
    ],
)
def test_a_build_that_is_too_old_is_refused(flags, first, code):
    def errors(build):
        return codes(lint(bare("a/b", flags, UPSTREAM.replace("12651", str(build)))), "error")

    assert (errors(first - 1), errors(first)) == ([code], [])


def test_the_expert_cache_is_refused_where_the_server_would_stop(files):
    cache = "--moe-cache-mib 1024"
    assert codes(lint(bare("a/b", f"{cache} -sm tensor", UPSTREAM)), "error") == ["expert-cache"]
    assert codes(lint(bare("a/b", cache, UPSTREAM, container={"gpus": "none"})), "error") == ["expert-cache"]
    assert codes(plan(bare(files["dense"], cache, UPSTREAM), machine(24)).findings, "error") == ["expert-cache"]


@pytest.mark.parametrize(("layers", "asked", "taken"), [(4, 1000, 1040), (1, 1000, 504), (0, 1000, 0)])
def test_the_expert_cache_never_outgrows_the_experts_in_ram(files, layers, asked, taken):
    def on_card(more):
        return plan(bare(files["experts"], f"{WHOLE} -ncmoe {layers} {more}", UPSTREAM), machine(24)).gpu_bytes

    assert on_card(f"--moe-cache-mib {asked}") - on_card("") == taken * MIB


def test_the_tensor_mode_halves_every_layer_whatever_the_cards(files):
    alone = plan(bare(files["dense"], WHOLE, UPSTREAM), machine(24)).devices[0].usage
    first, second, _ = plan(bare(files["dense"], f"{WHOLE} -sm tensor", UPSTREAM), machine(24, 12)).devices
    assert first.usage == second.usage
    assert (first.usage.kv_cache, first.usage.compute) == (alone.kv_cache // 2, alone.compute)
    assert first.usage.weights == pytest.approx(alone.weights / 2, rel=0.001)


def test_the_tensor_mode_cuts_no_kv_head(files):
    first, second, _ = plan(bare(files["experts"], f"{WHOLE} -sm tensor -ts 2,3", UPSTREAM), machine(16, 24)).devices
    assert second.usage.kv_cache == 3 * first.usage.kv_cache
