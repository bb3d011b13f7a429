"""Whose log it is, how far it got and how it ended decide what a line means."""

import re
from pathlib import Path

import pytest

import qwenstack.diagnosis
from qwenstack.diagnosis.rulebook import dialects
from qwenstack.diagnosis.scan import diagnose_text

VLLM = "(EngineCore pid=9) INFO 06-02 10:11:12 [core.py:109] Initializing a V1 LLM engine (v0.28.0)"
LLAMA = "srv    load_model: loading model '/models/q.gguf'"
READY = "(APIServer pid=1) INFO:     Application startup complete."
BUSY = "(APIServer pid=1) INFO Engine 000: Avg generation throughput: 41.8 tokens/s"
WAITING = "INFO No available shared memory broadcast block found in 60 seconds."
DEAD = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. See stack trace (above)."
HARMLESS = "Not enough SMs to use max_autotune_gemm mode"


def found(*lines, engine=""):
    return diagnose_text("\n".join(lines), engine)


def verdict(*lines):
    return [(finding.severity, finding.code) for finding in found(*lines)]


def test_no_code_of_the_scanner_names_an_engine():
    names = "|".join(re.escape(name) for engine, dialect in dialects().items() for name in (engine, dialect.title))
    for path in Path(qwenstack.diagnosis.__file__).parent.glob("*.py"):
        assert not re.search(names, path.read_text("utf-8"), re.IGNORECASE), path


@pytest.mark.parametrize(
    ("before", "engine", "advised"),
    [
        ([VLLM], "", {"--max-num-seqs"}),
        ([LLAMA], "", {"--n-cpu-moe"}),
        ([VLLM, "INFO model=/home/u/llama.cpp/models/qwen"], "", {"--max-num-seqs"}),
        ([], "", set()),
        ([], "vllm", {"--max-num-seqs"}),
        ([VLLM], "llamacpp", {"--n-cpu-moe"}),
        ([VLLM], "another", set()),
    ],
)
def test_a_shared_failure_gets_the_advice_of_its_own_engine_only(before, engine, advised):
    [finding] = found(*before, "CUDA error: out of memory", engine=engine)
    assert "--set context=" in finding.fix
    assert {flag for flag in ("--max-num-seqs", "--n-cpu-moe") if flag in finding.fix} == advised


def test_a_killed_compiler_is_a_build_unless_vllm_ran_it():
    killed = "c++: fatal error: Killed signal terminated program cc1plus"
    assert verdict(killed) == [("error", "compiler-killed")]
    assert verdict(VLLM, killed) == [("error", "jit-compiler-killed")]


def test_a_line_that_only_another_engines_rule_knows_is_still_shown():
    [finding] = found(VLLM, "ValueError: failed to parse grammar")
    assert (finding.code, finding.evidence) == ("unknown", "ValueError: failed to parse grammar")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([VLLM, WAITING], ("info", "slow-worker")),
        ([VLLM, *[WAITING] * 3], ("error", "worker-hang")),
        ([VLLM, *[WAITING] * 9, "torch.compile took 600.0 s in total"], ("info", "slow-worker")),
        ([READY, WAITING], ("error", "worker-hang")),
        ([READY, WAITING, BUSY], ("info", "slow-worker")),
        ([READY, WAITING, BUSY.replace("41.8", "0.0")], ("error", "worker-hang")),
        ([VLLM, HARMLESS, "vLLM is using nccl==2.27.5"], ("warning", "worker-hang")),
        ([VLLM, "vLLM is using nccl==2.27.5", "KeyError: 3"], ("warning", "unknown")),
    ],
)
def test_a_wait_is_a_hang_until_the_log_goes_on(lines, expected):
    assert verdict(*lines) == [expected]


@pytest.mark.parametrize("end", [DEAD, "engine-1 exited with code 1", "Segmentation fault (core dumped)"])
def test_a_death_without_a_reason_is_an_error_and_nothing_is_harmless(end):
    assert verdict(HARMLESS, READY, end) == [("error", "unknown")]


def test_a_death_is_not_put_down_to_an_earlier_request():
    refused = ["ValueError: This model's maximum context length is 8192 tokens.", "TypeError: a bad request"]
    first, second = found(READY, *refused, BUSY, "IndexError: list index out of range", BUSY[:20], DEAD, BUSY)
    assert (first.severity, first.evidence, second.code) == (
        "error",
        "IndexError: list index out of range",
        "context-exceeded",
    )
    assert "vLLM died while serving" in first.cause


def test_a_root_error_is_shown_beside_the_vague_rule_that_followed_from_it():
    assert verdict(READY, "KeyError: 'x'", "TimeoutError: RPC call to execute_model timed out.") == [
        ("error", "worker-hang"),
        ("warning", "unknown"),
    ]


@pytest.mark.parametrize(
    ("lines", "evidence", "phrase"),
    [
        (
            [VLLM, "(EngineCore pid=9)     assert heads % groups == 0", "(EngineCore pid=9) AssertionError", DEAD],
            "AssertionError: assert heads % groups == 0",
            'vllm/issues for "AssertionError assert heads groups"',
        ),
        (
            [VLLM, DEAD, "OSError: no lock on /home/me/a.lock after 31337 tries at 0x7f001234"],
            "OSError: no lock on /home/me/a.lock after 31337 tries at 0x7f001234",
            '"OSError no lock on a.lock after tries at"',
        ),
        (
            [
                VLLM,
                "OSError: optional",
                "Model loading took 9 GiB",
                "ValidationError: 1 validation error for A",
                "  Value error, bad size",
                DEAD,
            ],
            "Value error, bad size",
            '"Value error bad size"',
        ),
        (
            [LLAMA, "/src/ggml-cuda.cu:105: CUDA error", "0.10.580.955 E CUDA error: operation not permitted"],
            "CUDA error: operation not permitted",
            'llama.cpp/issues for "CUDA error operation not permitted"',
        ),
        (
            [LLAMA, "failed to mark a page", "/app/src/a.cpp:12: GGML_ASSERT(n_rows > 0) failed", "Aborted"],
            "/app/src/a.cpp:12: GGML_ASSERT(n_rows > 0) failed",
            '"a.cpp GGML_ASSERT n_rows failed"',
        ),
    ],
)
def test_an_unknown_death_shows_its_root_and_what_to_search_for(lines, evidence, phrase):
    [finding] = found(*lines)
    assert (finding.severity, finding.code, finding.evidence) == ("error", "unknown", evidence)
    assert "died while starting" in finding.cause
    assert "--set image=" in finding.fix
    assert phrase in finding.fix


def test_a_failed_request_shows_its_exception_and_not_the_line_that_announces_it():
    lines = ["ERROR:    Exception in ASGI application", "Traceback (most recent call last):", "TypeError: no text"]
    [finding] = found(READY, *lines, BUSY)
    assert (finding.severity, finding.evidence) == ("warning", "TypeError: no text")


def test_a_stop_on_request_and_a_death_before_a_good_start_are_no_failure():
    assert verdict(READY, "engine-1 exited with code 143") == [("info", "unknown")]
    assert verdict("KeyError: 3", DEAD, READY) == [("info", "unknown")]


REFUSED = '(APIServer pid=1) INFO:     172.18.0.1:4410 - "POST /v1/responses HTTP/1.1" 500 Internal Server Error'


@pytest.mark.parametrize(
    "line",
    [
        REFUSED,
        "(EngineCore pid=9) ERROR 06-18 22:46:00 [scheduler.py:162] The queue is in a bad state",
        "(EngineCore pid=9) RuntimeError: no tensor info for this layer",
        "triton.compiler.errors.CompilationError: at 12:4",
        "srv    operator(): instance name=qwen exited with status 1",
        "Exited (139) 2 minutes ago",
    ],
)
def test_trouble_that_no_rule_knows_is_not_met_with_silence(line):
    [finding] = found(READY, line)
    assert finding.severity != "info"
    assert finding.evidence in line


def test_a_failed_request_is_not_called_the_root_of_a_death():
    [finding] = found(READY, REFUSED, DEAD, REFUSED)
    assert "does not say why" in finding.cause
    assert finding.evidence == DEAD


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory.", "cuda-oom"),
        ("RuntimeError: CUDA error: invalid argument", "unknown"),
        ("RuntimeError: The size of tensor a (4) must match the size of tensor b (2)", "unknown"),
    ],
)
def test_a_general_error_gets_no_particular_advice_without_its_traceback(line, code):
    assert [finding.code for finding in found(VLLM, "Using 'pin_memory=False' as WSL is detected.", line)] == [code]


@pytest.mark.parametrize("start", [VLLM, LLAMA])
@pytest.mark.parametrize(
    "launcher", ["Error: no such session: llm", "Error response from daemon: No such container: q"]
)
def test_what_a_launcher_said_before_the_start_is_not_the_root(start, launcher):
    assert found(launcher, start, "KeyError: 'gate'", "engine exited with code 1")[0].evidence == "KeyError: 'gate'"
    assert launcher not in found(launcher, start, "engine exited with code 1")[0].evidence


@pytest.mark.parametrize("lines", [[VLLM, "KeyError: 'gate'"], ["KeyError: 'gate'", DEAD]])
def test_the_root_of_a_failed_start_outlasts_the_next_start(lines):
    assert found(*lines, VLLM, "engine exited with code 1")[0].evidence == "KeyError: 'gate'"


def test_a_failed_check_on_the_gpu_is_not_blamed_on_the_call_that_noticed_it():
    frame = '  File "vllm/v1/attention/backends/flashinfer.py", line 1011, in build'
    check = "IndexKernel.cu:113: operator(): block: [0,0,0] Assertion `index < size` failed."
    findings = found(VLLM, READY, check, frame, "RuntimeError: CUDA error: device-side assert triggered", DEAD)
    assert [finding.code for finding in findings] == ["gpu-assert", "unknown"]
    assert "index < size" in findings[1].evidence


@pytest.mark.parametrize("path", ["C:\\Users\\Jos\u00e9\\q.gguf", "D:\\\u6a21\u578b\\q.gguf", "/models/q.gguf"])
def test_only_a_path_without_a_drive_letter_is_blamed_on_a_mount(path):
    [finding] = found(LLAMA, f"gguf_init_from_file: failed to open GGUF file '{path}' (No such file or directory)")
    assert ("volume mount" in finding.fix) == path.startswith("/") == ("ASCII" not in finding.fix)
