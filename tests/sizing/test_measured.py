"""The estimate against what real llama.cpp allocated on a GPU."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from qwenstack.engines.devices import GPU_HEADROOM
from qwenstack.engines.plan import situation_of
from qwenstack.engines.speed import speed_of
from qwenstack.facts.host import MIB
from qwenstack.hub.lookup import Models
from tests.sizing.gguf_maker import QWEN_9B, QWEN_27B, QWEN_35B, make_model
from tests.sizing.planning import UPSTREAM, bare, machine, on_h200


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


# llama.cpp b12651 with CUDA 13.0 on an H200, loading gguf_maker's models. `buffers_mib` is from the log of a real
# start and `gpu_mib_*` from nvidia-smi; `projected_mib` is the breakdown that llama.cpp prints before it loads.
UPSTREAM_RUNS = rows_of(Path(__file__).with_name("upstream_h200.jsonl"))


def assert_close(gpu, row):
    buffers, total = row["buffers_mib"], row["gpu_mib_after_prompt"] * MIB
    # Where llama.cpp places the experts itself, the estimate may differ from it by one expert tensor.
    slack = 176 if "--fit on" in row["flags"] else 1
    assert gpu.usage.weights / MIB == pytest.approx(buffers["CUDA0 model"], abs=slack), row
    assert gpu.usage.kv_cache / MIB == pytest.approx(buffers["CUDA0 KV"], rel=0.001), row
    assert gpu.usage.recurrent_state / MIB == pytest.approx(buffers.get("CUDA0 RS", 0), rel=0.001), row
    assert gpu.usage.total == pytest.approx(total, rel=0.05), row
    assert gpu.usage.total > total - GPU_HEADROOM, row


def test_the_fork_on_an_h200(shared_file, tmp_path):
    model = tmp_path / "shape.gguf"
    subprocess.run([sys.executable, shared_file("tools/shape_model.py"), model], check=True)
    rows = rows_of(shared_file("cases/memory.jsonl"))
    plans = [on_h200(model, row["flags"]) for row in rows]
    model.unlink()
    assert len(rows) > 10
    for planned, row in zip(plans, rows, strict=True):
        (gpu, ram), buffers = planned.devices, row["buffers_mib"]
        assert_close(gpu, row)
        assert gpu.usage.compute / MIB == pytest.approx(buffers["CUDA0 compute"], rel=0.01), row
        host_buffers = buffers["CUDA_Host compute"] + buffers["CUDA_Host output"]
        assert ram.usage.compute / MIB == pytest.approx(host_buffers, rel=0.01), row
        assert planned.usage.weights / MIB == pytest.approx(20481.34 + 515.31, rel=0.0001)


@pytest.mark.parametrize("row", UPSTREAM_RUNS, ids=lambda row: f"{row['model']} {row['flags']}")
def test_upstream_on_an_h200(shapes, row):
    gpu = on_h200(shapes[row["model"]], row["flags"], UPSTREAM).devices[0]
    if projected := row.get("projected_mib"):
        assert gpu.usage.weights // MIB == pytest.approx(projected["model"], abs=1)
        # Its figure holds up to 5 MiB of rotation matrices too.
        assert (gpu.usage.kv_cache + gpu.usage.recurrent_state) // MIB == pytest.approx(projected["context"], abs=5)
        assert gpu.usage.compute / MIB == pytest.approx(projected["compute"], abs=100)
    else:
        assert_close(gpu, row)


@pytest.mark.parametrize(
    ("design", "plain_mib", "drafting_mib"),
    [(QWEN_9B, 7459, 8027), (QWEN_27B, 21213, 22163), (QWEN_35B, 21759, 22687)],
    ids=["9B", "27B", "35B-A3B"],
)
def test_it_is_a_little_above_what_b12651_took_with_and_without_drafting(design, plain_mib, drafting_mib, tmp_path):
    """The sizes are nvidia-smi's on an H200, from benchmarks/real_gpu.py."""
    model = make_model(tmp_path / "shape.gguf", replace(design, draft_layers=1))
    flags = "-c 32768 -np 1 -fa on -ctk q8_0 -ctv q8_0 -ngl 999"
    plain, drafting = (on_h200(model, flags, UPSTREAM, speculative_tokens=count).gpu_bytes / MIB for count in (0, 2))
    model.unlink()
    assert (1 <= plain / plain_mib <= 1.03, 1 <= drafting / drafting_mib <= 1.03) == (True, True), (plain, drafting)


@pytest.mark.parametrize(("shape", "measured"), [("dense", 74.5), ("moe", 202.9)])
def test_the_speed_range_holds_what_bench_measured_on_an_h200(shapes, shape, measured):
    recipe = bare(shapes[shape], "-c 32768 -np 1 -ngl 999", UPSTREAM)
    rate = speed_of(situation_of(recipe, machine("h200"), Models())).empty
    assert (rate.low < measured < rate.high, rate.decode_tps) == (True, pytest.approx(measured, rel=0.3))
