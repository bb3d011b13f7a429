"""Logs without an error line, of servers that are slow or answer nonsense."""

from types import SimpleNamespace

import pytest

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.progress import Progress
from qwenstack.stack import evidence
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.start import announce

LOADING, READY = "main: loading model", "main: model loaded"
PARTIAL = "load_tensors: offloaded 40/65 layers to GPU"


def trouble(*lines):
    return [finding.code for finding in diagnose_text("\n".join(lines)) if finding.severity != "info"]


def cache(keys, values):
    return f"llama_kv_cache: size = 9.00 MiB (512 cells, 16 layers, 1/1 seqs), K ({keys}): 6 MiB, V ({values}): 3 MiB"


@pytest.mark.parametrize(
    ("lines", "codes"),
    [
        ([cache("q8_0", "q4_0")], ["cache-pair"]),
        ([cache("q5_0", "q5_0")], ["cache-pair"]),
        ([cache("q8_0", "q8_0")], []),
        ([cache("q8_0", "turbo3")], []),
        (["CUDA : ARCHS = 860 | FA_ALL_QUANTS = 1", cache("q8_0", "q4_0")], []),
        (["llama_kv_cache:    Vulkan0 KV buffer size = 9.00 MiB", cache("q8_0", "q4_0")], []),
        ([PARTIAL], ["layers-on-cpu"]),
        ([PARTIAL.replace("40", "9")], ["layers-on-cpu"]),
        ([PARTIAL.replace("40", "65")], []),
        (["draft acceptance = 1.00000 (   12 accepted /    12 generated)"], []),
        (["draft acceptance = 0.00000 (", "draft acceptance = 0.70000 ("] * 3, []),
    ],
)
def test_what_a_good_start_gives_away(lines, codes):
    assert trouble(LOADING, *lines, READY) == codes


def test_slowness_is_not_mentioned_beside_a_failure_or_after_a_better_start():
    assert trouble(LOADING, PARTIAL, "CUDA error: out of memory") == ["cuda-oom"]
    assert trouble(LOADING, PARTIAL, "Aborted") == ["unknown"]
    assert trouble(LOADING, PARTIAL, READY, LOADING, READY) == []


def test_skipped_weights_are_an_error_although_the_server_answers():
    skipped = "WARNING [qwen3_5.py:5] Parameter layers.4.mlp.up_proj.weight not found in params_dict, skip loading"
    start = ["INFO non-default args: {}", "INFO Loading weights took 9 seconds", "INFO: Application startup complete."]
    [finding] = diagnose_text("\n".join([start[0], skipped, *start[1:]]))
    assert (finding.severity, finding.code) == ("error", "weights-skipped")
    assert trouble(skipped, *start) == []


def test_up_warns_of_skipped_weights_and_not_of_a_refused_request(monkeypatch):
    log = "Parameter lm_head.weight not found in params_dict, skip loading\nThe model `a` does not exist."
    monkeypatch.setattr(evidence, "read_log", lambda *_, **__: log)
    monkeypatch.setattr("qwenstack.stack.addon_health.containers_of", lambda *_: [])
    said = []
    stack = SimpleNamespace(name="a", engine="vllm", started_at=1, is_running=True, container_port=None)
    announce(stack, DockerHost(None, Progress(said.append)))
    warning, ready = said
    assert warning.startswith("warning:")
    assert "lm_head.weight" in warning
    assert ready.endswith("ready")
