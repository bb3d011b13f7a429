"""The estimate against what real llama.cpp allocated on a GPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from qwenstack.engines.devices import GPU_HEADROOM
from qwenstack.facts.host import MIB
from tests.sizing.planning import UPSTREAM, on_h200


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
