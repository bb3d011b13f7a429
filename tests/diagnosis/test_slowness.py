"""A stack's logged speed against the estimate."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from qwenstack import load_recipe
from qwenstack.diagnosis.slowness import LoggedSpeed, logged_speeds, shortfall
from qwenstack.engines.activity import Activity
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.speed import Rate, Span, Speed
from qwenstack.findings import Finding
from qwenstack.stack import slowness

ANY = Span(1, 1, 1)
EXPECTED = Speed(Rate(0, 100, 80, 120, "gpu-bandwidth"), Rate(100_000, 50, 40, 60, "cache"), ANY, ANY, 1, ANY)
CARD = Gpu(0, "NVIDIA GeForce RTX 3090", 24 * GIB, 20 * GIB, 86)
LINUX = Host(gpus=(CARD,), ram_total=64 * GIB)


def answer(speed, tokens=400, context=500):
    return (
        "I slot print_timing: id  0 | task 4 | prompt eval time = 40.55 ms / 100 tokens (0.40 ms per token, 2500.00 "
        f"tokens per second)\nI slot print_timing: id  0 | task 4 |        eval time = 21052.63 ms / {tokens} tokens "
        f"(   52.63 ms per token,    {speed:.2f} tokens per second)\n      total time = 52546.84 ms / 500 tokens\n"
        f"I slot      release: id  0 | task 4 | stop processing: n_tokens = {context}, truncated = 0\n"
    )


def test_only_the_generation_of_long_enough_answers_is_read():
    assert logged_speeds(answer(19) + answer(900, tokens=2), "llamacpp") == [LoggedSpeed(19, 500)]


def test_of_vllms_figures_only_those_of_one_request_that_wrote_all_the_while_are_read(shared_file):
    speeds = logged_speeds(shared_file("cases/vllm-healthy.log").read_text("utf-8"), "vllm")
    assert [logged.tokens_a_second for logged in speeds] == [27.2, 26.6, 25.8, 27.0, 29.0]


@pytest.mark.parametrize(
    ("speeds", "is_slow"),
    [
        ([(70, 0)], True),
        ([(85, 0)], False),
        ([(45, 100_000)], False),
        ([(35, 100_000)], True),
        ([(45, None)], False),
        ([(20, 0), (90, 0)], False),
        ([], False),
    ],
)
def test_it_is_slow_only_if_its_best_answer_is_below_the_range_for_that_context(speeds, is_slow):
    assert bool(shortfall([LoggedSpeed(*each) for each in speeds], EXPECTED)) == is_slow


def findings(monkeypatch, speed, *, host=LINUX, accepted=None, neighbours=(), warnings=()):
    """Of a real recipe and its real estimate, with the machine and its log imitated."""
    monkeypatch.setattr(slowness, "read_log", lambda *_, **__: answer(speed))
    monkeypatch.setattr(slowness, "load_record", lambda *_: load_recipe("dense-27b"))
    monkeypatch.setattr(slowness, "probe_host", lambda _: host)
    monkeypatch.setattr(slowness, "activity", lambda *_: Activity(draft_acceptance=accepted))
    monkeypatch.setattr(slowness, "_gpu_neighbours", lambda *_: neighbours)
    stack = SimpleNamespace(name="a", engine="llamacpp", uses_gpu=True, models=(), started_at=1)
    return slowness.speed_findings(SimpleNamespace(key=""), stack, warnings)


def test_a_stack_that_is_as_fast_as_expected_gets_no_finding(monkeypatch):
    assert findings(monkeypatch, 70) == []


@pytest.mark.parametrize(
    ("circumstances", "reason"),
    [
        ({}, "Nothing in its log"),
        ({"accepted": 0.02}, "Only 2% of its drafted"),
        ({"neighbours": ["blender"]}, "shares the GPU with blender"),
        ({"warnings": [Finding("warning", "", code="layers-on-cpu")]}, "layers-on-cpu"),
        ({"host": replace(LINUX, is_wsl=True, gpus=(replace(CARD, memory_used=24 * GIB),))}, "under WSL2"),
    ],
)
def test_a_slow_stack_is_told_why(monkeypatch, circumstances, reason):
    [finding] = findings(monkeypatch, 5, **circumstances)
    assert "at best 5.0 tokens a second, where `fit` expects" in finding.cause
    assert reason in finding.cause
