"""A crash is a death wherever it stands in the log, and the advice follows what the log shows of it."""

from types import SimpleNamespace

import pytest

from qwenstack.diagnosis.scan import diagnose_stream, diagnose_text
from qwenstack.facts.host import Gpu, Host
from qwenstack.stack import evidence

READY = "main: model loaded"
BUSY = "slot launch_slot_: id  0 | task 0 | processing task"
CRASHES = [
    "llama-server: /src/a.cpp:27: void f(): Assertion `n > 0' failed.",
    "/usr/include/c++/16/bits/stl_vector.h:1253: Assertion '__n < this->size()' failed.",
    "[1]    4742 segmentation fault  ./llama-server -m q.gguf",
    "kernel: llama-server[41]: segfault at 0 ip 00007f sp 00007ffe error 4 in libggml-base.so",
    'Thread 1 "llama-server" received signal SIGABRT, Aborted.',
    "llama.service: Main process exited, code=killed, status=11/SEGV",
    "        Signal: 11 (SEGV)",
    "Exception code:    0xC0000005",
    "Faulting application name: llama-server.exe, version: 0.0.0.0",
    "free(): invalid pointer",
    "  what():  basic_string::substr",
    "!!!!!!! Segfault encountered !!!!!!!",
    "engine-1 exited with code 134",
    "Process exited with exit code 3221225477",
    "RuntimeError: Engine core initialization failed. Failed core proc(s): {'EngineCore': -11}",
]


def found(*lines):
    return diagnose_text("\n".join(lines))


@pytest.mark.parametrize("after", [[], [BUSY], ["engine-1 exited with code 137"], [READY, BUSY]], ids=len)
@pytest.mark.parametrize("crash", CRASHES)
def test_a_crash_is_an_error_and_is_never_put_down_to_a_killer(crash, after):
    [finding] = found(READY, crash, *after)
    assert finding.severity == "error"
    assert "died" in finding.cause
    assert not any(word in finding.fix for word in ("dmesg", "oom", "container.memory"))
    assert ("started again" in finding.cause) == (READY in after)


def test_a_crash_at_the_start_is_over_once_a_start_succeeds():
    [finding] = found("main: loading model", "Segmentation fault", "main: loading model", READY)
    assert finding.severity == "info"


def test_an_error_that_usually_fails_one_request_explains_the_abort_that_it_ends_in():
    abort = ["terminate called after throwing an instance of 'x'", "  what():  Unexpected empty grammar stack"]
    assert [(finding.severity, finding.code) for finding in found(READY, *abort)] == [("error", "grammar-refused")]


@pytest.mark.parametrize(
    ("function", "code"),
    [
        ("ggml_backend_cuda_comm_allreduce_nccl at /src/ggml-cuda.cu:1", "split-mode-tensor"),
        ("launch_fattn at /src/fattn-common.cuh:9", "crash-in-attention"),
        ("ggml_backend_cuda_synchronize at /src/ggml-cuda.cu:3298", "gpu-fault"),
    ],
)
def test_the_failing_function_decides_the_advice(function, code):
    error = "CUDA error: an illegal memory access was encountered"
    [finding] = found(READY, error, f"  current device: 1, in function {function}")
    assert finding.code == code
    assert finding.evidence.startswith(error)


def test_a_known_cause_comes_before_its_place():
    [finding] = found("CUDA error: out of memory", "  current device: 0, in function launch_fattn at fattn.cuh:9")
    assert finding.code == "cuda-oom"


def test_an_ordinary_line_of_a_part_is_no_frame_of_it():
    [finding] = found(READY, "common_speculative_init: no implementations", "clip_ctx: CLIP using CUDA0", "Aborted")
    assert finding.code == "unknown"


@pytest.mark.parametrize(
    "error",
    [
        "ValueError: No available memory for the cache blocks.",
        "the estimated maximum model length is 101376.",
        "ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (91).",
    ],
)
def test_a_spark_is_never_told_to_raise_its_memory_share(error):
    [on_spark] = found("Found GPU0 NVIDIA GB10 which is of cuda capability 12.1.", error)
    assert "memory_share" not in on_spark.fix
    assert "utilization" not in on_spark.fix
    [anywhere] = found(error)
    assert "memory_share" in anywhere.fix
    assert "Spark that can freeze" in anywhere.fix


@pytest.mark.parametrize(
    ("refused", "listed", "advised"),
    [
        ("turbo4_0", "turbo2, turbo3, turbo4", "Write turbo4;"),
        ("fp16", "turbo2, turbo3", "Write f16;"),
        ("Q8", "q5_0, q5_1", "Write q8_0;"),
        ("turbo3", "tbq3_0, tbq4_0", "It has f32, f16, q8_0, tbq3_0, tbq4_0."),
        ("turbo3", "q5_0, q5_1", "qwenstack build turboquant"),
    ],
)
def test_a_refused_cache_type_is_held_against_the_list_that_the_server_prints(refused, listed, advised):
    lines = [f"Unsupported cache type: {refused}", "", "usage:", "  allowed values: f32, f16, q8_0,", f"  {listed}", ""]
    [finding] = diagnose_stream(f"engine-1  | {line}\n".encode() for line in ["x" * 990, *lines])
    assert advised in finding.cause + finding.fix


def test_a_compilers_warning_is_no_frame_of_a_backtrace():
    [finding] = found("/src/ggml-cuda/fattn.cuh:12:5: warning: unused", "Segmentation fault")
    assert finding.code == "unknown"


def test_a_stack_on_a_spark_is_known_as_one_although_its_log_does_not_say_so(monkeypatch):
    monkeypatch.setattr(evidence, "probe_host", lambda _: Host(gpus=(Gpu(0, "NVIDIA GB10", capability=121),)))
    line = evidence.machine_line(None, SimpleNamespace(uses_gpu=True))
    [finding] = found(line, "ValueError: No available memory for the cache blocks.")
    assert "Leave the memory share as it is" in finding.fix
