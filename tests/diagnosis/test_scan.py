"""Which findings a log gets, in which order, however it was saved."""

import codecs
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack.diagnosis.blocks import BLOCK_SIZE
from qwenstack.diagnosis.rulebook import rulebook
from qwenstack.diagnosis.scan import diagnose_stream, diagnose_text

OOM = "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 930.00 MiB on device 0: cudaMalloc failed: out of memory"
READY = "main: model loaded"
NO_CUDA = "ggml_cuda_init: failed to initialize CUDA: CUDA driver version is insufficient for CUDA runtime version"
SAMPLES = [sample for entry in rulebook() for sample in entry.samples]


def verdict(*lines):
    return [(finding.severity, finding.code) for finding in diagnose_text("\n".join(lines))]


def chained_tracebacks(root):
    core = "engine-1  | \x1b[0;36m(EngineCore pid=88)\x1b[0m ERROR 06-02 10:11:12 [core.py:1108] "
    return "\n".join(
        [
            "engine-1  | WARNING 06-02 10:11:02 [import_utils.py:9] ImportError: no optional kernels",
            core + "Traceback (most recent call last):",
            core + "    raise ValueError(",
            core + root,
            "engine-1  | During handling of the above exception, another exception occurred:",
            "engine-1  | (APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.",
            "engine-1 exited with code 1",
        ]
    )


def test_the_root_of_chained_tracebacks_is_the_only_finding_and_its_evidence_is_bare():
    root = "ValueError: No available memory for the cache blocks."
    [finding] = diagnose_text(chained_tracebacks(root))
    assert (finding.code, finding.evidence) == ("kv-cache-too-small", root)


def test_an_unknown_failure_is_called_unknown_and_its_root_is_shown():
    [finding] = diagnose_text(chained_tracebacks("KeyError: 'layers.3.gate'"))
    assert (finding.severity, finding.code, finding.evidence) == ("error", "unknown", "KeyError: 'layers.3.gate'")


def test_a_harmless_warning_does_not_pass_for_the_cause_of_an_unknown_failure():
    assert verdict("Not enough SMs to use max_autotune_gemm mode", "KeyError: 3") == [("warning", "unknown")]


def test_numbers_from_the_log_go_into_the_fix():
    [finding] = diagnose_text("Based on the available memory, the estimated maximum model length is 101376.")
    assert "--set context=101376`" in finding.fix


def test_errors_come_first_and_a_crash_loop_counts_once():
    attempt = ["forcing full prompt re-processing", "failed to mlock 1-byte buffer", OOM]
    assert verdict(*attempt * 50) == [("error", "cuda-oom"), ("warning", "mlock-limit")]


def test_what_follows_from_a_known_cause_is_left_out():
    follows = ["failed to allocate buffer for kv cache", "engine-1 exited with code 137"]
    assert verdict(OOM, *follows) == [("error", "cuda-oom")]


@pytest.mark.parametrize(
    ("lines", "severity"),
    [
        ([OOM, READY], "info"),
        ([OOM, "retrying without pipeline parallelism"], "info"),
        ([OOM, "retrying without pipeline parallelism", OOM], "error"),
        ([READY, OOM], "error"),
        ([READY, OOM, "srv  update_slots: all slots are idle"], "error"),
        ([READY, OOM, READY], "warning"),
        ([OOM, READY, OOM], "error"),
        (["main: HTTP server is listening, hostname: 0.0.0.0, port: 8080", OOM], "error"),
        ([f"engine-1  | {OOM}", "webui-1   | INFO: Application startup complete."], "error"),
    ],
)
def test_an_error_stands_until_the_same_engine_gets_past_it(lines, severity):
    assert verdict(*lines) == [(severity, "cuda-oom")]


def test_becoming_ready_on_the_cpu_is_no_recovery_but_finding_the_gpu_is():
    assert verdict(NO_CUDA, READY) == [("error", "driver-too-old"), ("error", "cpu-fallback")]
    assert {severity for severity, _ in verdict(NO_CUDA, READY, "ggml_cuda_init: found 1 CUDA devices")} == {"info"}


@pytest.mark.parametrize(
    "line",
    [
        '"OOMKilled": false,',
        "INFO Free memory on device (110.2/119.7 GiB) on startup. Desired GPU memory utilization is (0.7, 83.8 GiB).",
        "INFO Received request chatcmpl-1: prompt: 'What does CUDA out of memory mean?'",
        "main: chat template, chat_template: {{- raise_exception('System message must be at the beginning.') }}",
        "load_tensors: offloaded 41/41 layers to GPU",
        "WARNING Failed to import DeepGEMM: ImportError: libnvrtc.so.12: cannot open shared object file",
        "engine-1 exited with code 0",
    ],
)
def test_lines_that_only_resemble_a_failure(line):
    [finding] = diagnose_text(line)
    assert (finding.code, finding.evidence) == ("unknown", "")


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + OOM.encode(),
        f"é\r\n{OOM}\r\n".encode("utf-16"),
        f"{OOM}\n".encode("utf-16-be"),
        f"é\n{OOM}\n".encode("cp1252"),
        b"start\n" + f"{OOM}\r\n".encode("utf-16-le"),
        f"\r 10%|#  |\r 20%|## |\r{OOM}\r".encode(),
        OOM.replace("failed", "\x1b[1;31mfailed\x1b[0m").encode(),
        OOM.replace("failed", "#033[31mfailed^[[0m").encode(),
        OOM.replace("failed", "\ufffd[31mfailed\ufffd[0m").encode(),
        f"engine-1  | 2026-06-02T10:11:12.123456789Z {OOM}".encode(),
        f"#14 81.20 {OOM}".encode(),
        b"\2\0\0\0\0\0\0\x09" + OOM.encode(),
        bytes(range(253, -1, -1)) * 9 + b"\n" + OOM.encode(),
    ],
    ids=lambda saved: ascii(saved[:12]),
)
def test_a_log_reads_the_same_however_it_was_saved(saved):
    assert diagnose_stream([saved]) == diagnose_text(OOM)


@pytest.mark.parametrize("filler", ["x", "x\n"])
@pytest.mark.parametrize("before_the_cut", [1, 85, len(OOM) - 1])
def test_a_message_across_two_blocks_is_found(filler, before_the_cut):
    [finding] = diagnose_text((filler * BLOCK_SIZE)[: BLOCK_SIZE - before_the_cut] + OOM + filler * 9000)
    assert finding.code == "cuda-oom"
    assert OOM in finding.evidence
    assert len(finding.evidence) < 500


def test_a_line_without_end_is_not_kept_in_memory():
    tracemalloc.start()
    found = diagnose_stream([*[b"x" * BLOCK_SIZE] * 40, OOM.encode()])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[0].code == "cuda-oom"
    assert peak < 20 * BLOCK_SIZE


@pytest.mark.parametrize(
    "around",
    ["--api-key {}", "--api-key={}", "'api_key': ['{}']", "Authorization: Bearer {}", "HF_TOKEN={}", "u?token={}&a=1"],
)
def test_a_labelled_secret_is_hidden(around):
    [finding] = diagnose_text("vllm: error: unrecognized arguments: --x " + around.format("s3cr3t-value"))
    assert finding.evidence.endswith(around.format("[hidden]"))


def test_a_secret_of_this_shell_is_hidden_in_the_cause_too(monkeypatch):
    monkeypatch.setenv("QWENSTACK_API_KEY", "planted$value!")
    [finding] = diagnose_text("error: invalid argument: planted$value!")
    assert finding.code == "unrecognized-arguments"
    assert "planted" not in str(finding)


def test_text_from_the_log_cannot_add_to_a_command_or_drive_the_terminal():
    [finding] = diagnose_text('The container name "/a$(reboot)" is already in use \x1b]0;title\x07 Error: x')
    assert "reboot" not in finding.fix
    assert finding.evidence.isprintable()


@settings(max_examples=150)
@given(st.lists(st.binary(max_size=40) | st.sampled_from(SAMPLES).map(str.encode), max_size=8))
def test_any_bytes_get_findings_however_they_arrive(chunks):
    found = diagnose_stream(chunks)
    assert found == diagnose_stream([b"".join(chunks)])
    assert len({finding.code for finding in found}) == len(found) > 0
    assert all(finding.evidence.isprintable() for finding in found)


NO_HUB = [
    "0.00.063.906 E get_repo_commit: error: HTTPLIB failed: Could not establish connection",
    "get_repo_commit: error: HTTPLIB failed: SSL server verification failed",
    "get_repo_commit: error: GET failed (429): slow down",
    "ERROR [repo_utils.py:104] Error retrieving file list: [Errno -3] Temporary failure in name resolution",
]
LOADING = "srv    load_model: loading model '/hub/q.gguf'"


@pytest.mark.parametrize("line", NO_HUB)
def test_a_hub_that_is_away_is_blamed_only_if_the_engine_got_no_further(line):
    assert verdict(line, OOM) == verdict(line, LOADING, OOM) == [("error", "cuda-oom")]
    assert verdict(line, LOADING, READY) == [("info", "unknown")]
    [crash] = diagnose_text("\n".join([line, "get_repo_files: failed to resolve commit", LOADING, "Aborted"]))
    assert (crash.severity, crash.evidence) == ("error", "Aborted")
    [(severity, code)] = verdict(line, "failed to download model from Hugging Face", "engine-1 exited with code 1")
    assert severity == "error"
    assert code in {"network-unreachable", "tls-untrusted", "hub-limit"}
