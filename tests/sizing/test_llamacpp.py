from dataclasses import replace

import pytest

from qwenstack.engines.llamacpp.memory.placement import RAM, balanced_counts, split_layers
from qwenstack.facts.host import GIB, MIB
from tests.sizing.gguf_maker import Design, make_model
from tests.sizing.planning import bare, builtin, codes, machine, on_h200, plan

PLACED = "-ngl 999 -np 1 -c 131072"


def kv_mib(model, flags, **fields):
    return on_h200(model, f"{PLACED} {flags}", **fields).usage.kv_cache / MIB


def test_the_fork_stores_k_as_q8_only_for_many_heads_per_kv_head(shapes):
    turbo = "-ctk turbo3 -ctv turbo3"
    assert kv_mib(shapes["moe"], turbo) == kv_mib(shapes["moe"], "-ctk q8_0 -ctv turbo3") == 930
    assert kv_mib(shapes["moe"], turbo, env={"TURBO_AUTO_ASYMMETRIC": "0"}) == 500
    assert kv_mib(shapes["moe"], "-ctk turbo4 -ctv turbo3") == 590
    assert kv_mib(shapes["dense"], turbo) == 16 * 8 * (136 + 50) / 8  # exactly six heads per KV head
    assert kv_mib(shapes["llama"], turbo) == 32 * 8 * (50 + 50) / 8
    assert "turbo-upgrade" in codes(on_h200(shapes["moe"], f"{PLACED} {turbo}").findings)


@pytest.mark.parametrize(
    ("head_size", "caches", "is_slow"),
    [
        (64, "-ctk q8_0 -ctv turbo3", True),
        (96, "-ctk turbo4 -ctv q8_0", True),
        (64, "-ctk turbo3 -ctv turbo3", False),
        (64, "-ctk q8_0 -ctv q8_0", False),
        (128, "-ctk q8_0 -ctv turbo3", False),
    ],
)
def test_padding_in_one_cache_sends_attention_to_the_cpu(tmp_path, head_size, caches, is_slow):
    model = make_model(tmp_path / "model.gguf", Design(head_size=head_size))
    assert ("attention-on-cpu" in codes(on_h200(model, f"{PLACED} {caches}").findings)) == is_slow


def test_turbo2_keeps_the_outer_layers_at_q8(shapes):
    flags = "-ctk q8_0 -ctv turbo2"
    assert kv_mib(shapes["llama"], flags) == 32 * 136 + 4 * 136 + 28 * 34
    assert kv_mib(shapes["llama"], flags, env={"TURBO_LAYER_ADAPTIVE": "0"}) == 32 * 136 + 32 * 34
    assert kv_mib(shapes["llama"], flags, env={"TURBO_LAYER_ADAPTIVE": "6"}) == 32 * 136 + 8 * 68 + 24 * 34


def test_turbo_heads_are_padded_to_128(tmp_path):
    model = make_model(tmp_path / "x.gguf", Design(head_size=64))
    assert kv_mib(model, "-ctk q8_0 -ctv turbo4") == 4 * 2 * (68 + 68) / 8


@pytest.mark.parametrize(
    ("flags", "context", "sequences", "cells"),
    [
        ("-c 1000 -np 1", 1024, 1, 1024),
        ("-c 8192 -np 3", 2816, 3, 8448),
        ("-c 8192 -np 3 --kv-unified", 8192, 3, 8192),
        ("-c 8192", 8192, 4, 8192),
        ("-c 0 -np 1", 262144, 1, 262144),
    ],
)
def test_slots_and_padding(shapes, flags, context, sequences, cells):
    planned = on_h200(shapes["moe"], flags)
    assert (planned.context, planned.sequences, planned.usage.kv_cache) == (context, sequences, cells * 20 * 1024)


def test_layers_go_to_cards_by_number():
    assert split_layers(41, 999, [10, 16]) == (0,) * 16 + (1,) * 25
    assert split_layers(5, 2, [1]) == (RAM, RAM, RAM, 0, 0)
    assert split_layers(3, 3, [0, 1]) == (1, 1, 1)
    assert balanced_counts([10] * 10, [40, 80]) == [3, 7]


@pytest.mark.parametrize(
    "flags", ["-ncmoe 40", "--cpu-moe", "-ot exps=CPU", r"-ot blk\.[0-9]\.ffn_.*_exps=CPU,blk\.[1-3][0-9].*exps=CPU"]
)
def test_every_way_of_moving_experts_moves_the_same(shapes, flags):
    gpu, ram = on_h200(shapes["moe"], f"{PLACED} {flags}").devices
    assert ram.usage.weights / MIB == pytest.approx(515.3 + 40 * 464, abs=0.1)
    assert gpu.usage.kv_cache == 2560 * MIB


def test_the_cache_can_stay_in_ram(shapes):
    gpu, ram = on_h200(shapes["moe"], f"{PLACED} -nkvo").devices
    assert (gpu.usage.kv_cache, ram.usage.kv_cache) == (0, 2560 * MIB)


def test_a_tied_embedding_is_copied_to_the_gpu(tmp_path):
    model = make_model(tmp_path / "x.gguf", Design(tied=True))
    on_cpu = plan(bare(model, "-c 512", container={"gpus": "none"}), machine())
    assert on_h200(model, "-c 512").usage.weights == on_cpu.usage.weights + 1024 * 512 * 34 // 32


def test_the_prompt_cache_counts_in_ram():
    default, off = (plan(builtin("desktop-16gb", prompt_cache_mib=size), machine(16)) for size in (None, 0))
    assert default.ram_bytes - off.ram_bytes == 8 * GIB
    assert default.gpu_bytes == off.gpu_bytes


def test_the_engines_own_fitting_fills_the_card_up_to_its_target():
    host = machine("rtx5070ti")
    busy = replace(host, gpus=(replace(host.gpus[0], memory_used=1800 * MIB),))
    guides = builtin("desktop-16gb", engine_version="b9246")
    alone, beside = plan(guides.model_copy(update={"fit_target": 512}), host), plan(guides, busy)
    assert alone.fits and beside.fits
    # The guide found 19 by hand without a desktop, and 24 to 26 beside one.
    assert alone.details["cpu_expert_layers"] == 19
    assert 24 <= beside.details["cpu_expert_layers"] <= 26


def test_the_engine_shrinks_only_a_context_that_is_not_set(shapes):
    assert 4096 < plan(bare(shapes["llama"], "-np 1"), machine(12)).context < 131072
    assert plan(bare(shapes["moe"], "-np 1"), machine(12)).context == 4096
    assert plan(bare(shapes["moe"], "-np 1 --fit-ctx 65536"), machine(12)).context == 65536
    assert plan(bare(shapes["moe"], "-np 1 --fit-ctx 65536"), machine(48)).context == 262144
    assert not plan(bare(shapes["llama"], "-np 1 --fit off"), machine(12)).fits


def test_a_card_too_small_for_any_layer_is_no_fit():
    assert not plan(builtin("desktop-16gb"), machine(3)).fits


def test_a_narrow_fit_target_is_tight():
    assert plan(builtin("desktop-16gb", fit_target=256), machine(16)).is_tight


def test_a_locked_file_holds_the_gpus_tensors_that_lie_between_the_experts():
    locked, copied = (
        plan(builtin("turboquant", cpu_experts=24, load_mode=mode), machine(16)) for mode in ("mmap+mlock", "mlock")
    )
    assert (locked.ram_bytes - copied.ram_bytes) / MIB == pytest.approx(24 * 36, rel=0.1)


def test_placing_by_hand_turns_fitting_off():
    assert plan(builtin("desktop-16gb"), machine(16)).fits
    assert not plan(builtin("desktop-16gb", gpu_layers=999), machine(16)).fits


@pytest.mark.parametrize(
    ("gpus", "changes", "code", "fits"),
    [
        ((16, 10), {}, "split-reversed", False),
        ((32,), {}, "split-mismatch", True),
        ((24, 24, 24), {}, "split-mismatch", True),
        ((24, 24), {"main_gpu": 2}, "main-gpu-missing", False),
        ((24, 24), {"container": {"gpus": "0,2"}}, "gpu-missing", False),
        ((), {}, "no-gpu", False),
    ],
)
def test_the_split_is_held_against_the_cards(gpus, changes, code, fits):
    planned = plan(builtin("turboquant", **changes), machine(*gpus))
    assert (codes(planned.findings), planned.fits) == ([code], fits)


@pytest.mark.parametrize(
    "changes",
    [
        {"container": {"gpus": "1"}},
        {"env": {"CUDA_VISIBLE_DEVICES": "1"}},
        {"flags": {"device": "CUDA1"}},
        {"main_gpu": 1, "flags": {"split-mode": "none"}},
    ],
)
def test_one_of_two_cards_can_be_chosen(changes):
    planned = plan(builtin("turboquant", tensor_split=None, **changes), machine(8, 32))
    assert ([device.gpu_index for device in planned.devices], planned.fits) == ([1, None], True)


def test_several_gpus_are_labelled_unmeasured():
    assert "Unmeasured" in plan(builtin("turboquant"), machine(10, 16)).confidence
    assert "Unmeasured" not in plan(builtin("desktop-16gb"), machine(16)).confidence
