"""The estimate against the buffers that real llama.cpp allocates on the CPU."""

import re
from dataclasses import replace

import pytest
from docker.types import Mount

from qwenstack.facts.host import MIB
from tests.sizing.gguf_maker import Design, make_model, make_split_model
from tests.sizing.planning import bare, machine, plan

ROUNDING = 0.02 * MIB
DRAFTING = "--spec-type draft-mtp --spec-draft-n-max 2"
DENSE = Design(vocabulary=32000)
HYBRID = Design("qwen35", layers=9, heads=4, head_size=128, value_heads=32, vocabulary=32000)


def buffers_of(engine, image, model, flags):
    mount = Mount("/models", str(model.parent), "bind", read_only=True)
    command = ["-m", f"/models/{model.name}", "-lv", "4", "--no-warmup", "--no-repack", "--fit", "off", *flags.split()]
    container = engine.containers.run(image, command, mounts=[mount], network_mode="none", detach=True)
    log = ""
    try:
        for chunk in container.logs(stream=True):
            log += chunk.decode(errors="replace")
            if len(re.findall(r"compute buffer size.*MiB", log)) > ("draft-mtp" in flags):
                break
    finally:
        container.remove(force=True)
    sizes = dict.fromkeys(["model", "KV", "RS", "output", "compute"], 0.0)
    for kind, size in re.findall(r"(\w+) buffer size = +([\d.]+) MiB", log):
        sizes[kind] += float(size) * MIB
    assert sizes["compute"], log
    return sizes


@pytest.mark.parametrize(
    ("design", "parts", "flags"),
    [
        (DENSE, 1, "-c 5000 -np 3 -ctk q8_0 -ctv q4_0"),
        (replace(DENSE, architecture="qwen3", kv_heads=8, tied=True), 3, "-c 4096 -ub 256"),
        (HYBRID, 2, "-c 16384 -np 2 --kv-unified -ctk q5_1 -ctv bf16"),
        (replace(HYBRID, architecture="qwen35moe", experts=8, kv_heads=1, feed_forward=256), 1, "-c 8192 -np 1"),
        (replace(HYBRID, layers=8, draft_layers=1), 1, f"-c 8192 -np 1 -ctk q8_0 -ctv q8_0 {DRAFTING}"),
        (None, 1, "-c 2048 -np 1"),
    ],
    ids=["llama", "tied-and-split", "hybrid-and-split", "hybrid-experts", "drafting", "real-model"],
)
def test_buffers(engine, llama_image, small_model, tmp_path, design, parts, flags):
    if design is None:
        model = small_model
    else:
        model = make_split_model(tmp_path, design, parts) if parts > 1 else make_model(tmp_path / "x.gguf", design)
    real = buffers_of(engine, llama_image, model, flags)
    usage = plan(bare(model, flags, llama_image, container={"gpus": "none"}), machine()).usage
    assert usage.weights == pytest.approx(real["model"], rel=0.001)
    assert usage.kv_cache == pytest.approx(real["KV"], abs=ROUNDING)
    assert usage.recurrent_state == pytest.approx(real["RS"], abs=ROUNDING)
    assert usage.compute == pytest.approx(real["compute"] + real["output"], abs=24 * MIB)
