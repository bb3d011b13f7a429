"""What is said while an engine starts, and when it fails its first request."""

from types import SimpleNamespace

import pytest

from qwenstack.findings import Finding
from qwenstack.progress import Progress
from qwenstack.runtime.logs import OUT_OF_MEMORY
from qwenstack.stack import start, status, watch

STACK = SimpleNamespace(name="a", engine="vllm", health="starting", container_id="1")
READY = "(APIServer pid=1) INFO:     Application startup complete.\n"
CLOSING = '(APIServer pid=1) INFO:     172.18.0.1:1 - "POST /v1/chat/completions HTTP/1.1" 500\n' * 20


@pytest.mark.parametrize(
    ("at_first", "per_second", "seconds_between_looks", "phase"),
    [(0, 2_000, 1, "starting"), (0, 5_000, 10, "starting"), (10**9, 2_000, 1, "starting"), (0, 100_000, 1, "download")],
    ids=["probes", "probes-on-a-busy-host", "an-earlier-download", "a-download"],
)
def test_only_a_download_is_shown_as_one(monkeypatch, at_first, per_second, seconds_between_looks, phase):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(watch, "received_bytes", lambda *_: at_first + per_second * clock.now)
    monkeypatch.setattr(watch, "stream_log", lambda *_, **__: [])
    monkeypatch.setattr(watch, "containers_of", lambda *_, **__: [])
    progress = Progress(lambda _: None)
    progress.phase = "starting"
    watching = watch.Watch(None, STACK, progress, patience=1000, since=0)
    for clock.now in range(0, 100, seconds_between_looks):
        watching._follow_start()
    assert progress.phase == phase


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("KeyError: 'layers.0.mlp.gate'\n", "layers.0.mlp.gate"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n", "CUDA out of memory"),
        (f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n{READY}", "while serving"),
        (OUT_OF_MEMORY, "OOMKilled"),
    ],
    ids=["unknown", "known", "restarted-since", "killed"],
)
def test_a_failed_first_request_gets_the_cause_that_diagnose_has(log, words):
    failure = Finding("error", "The server is up, but a request fails.", evidence="HTTP 500", code="no-answer")
    said = "".join(map(str, start.with_diagnosis(failure, READY + log + CLOSING, "vllm")))
    assert "HTTP 500" in said and words in said


@pytest.mark.parametrize(
    ("line", "is_crash"),
    [("ERROR [core.py:1348] EngineCore encountered a fatal error.", True), ("Shutting down", False)],
)
def test_status_knows_that_vllm_exits_with_0_after_a_crash(monkeypatch, line, is_crash):
    monkeypatch.setattr(status, "read_log", lambda *_, **__: READY + line)
    ended = SimpleNamespace(engine="vllm", exit_code=0, restarts=0, started_at=1)
    assert status._crashed(None, ended) == is_crash
