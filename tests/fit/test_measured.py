"""The estimate against what real llama.cpp allocated on a GPU."""

import json
import subprocess
import sys

import pytest

from qwenstack.fit.devices import GPU_HEADROOM
from qwenstack.host.values import MIB
from tests.fit.planning import on_h200


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_close(gpu, row):
    buffers, total = row["buffers_mib"], row["gpu_mib_after_prompt"] * MIB
    assert gpu.usage.weights / MIB == pytest.approx(buffers["CUDA0 model"], rel=0.01), row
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
