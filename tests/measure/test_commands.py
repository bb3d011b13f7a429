"""check, bench and report as a user runs them, on a machine without Docker."""

import csv
import io
import json
import signal
import subprocess

import pytest

from qwenstack.cli import measuring
from qwenstack.facts.results import CheckResult
from qwenstack.measure import amounts
from qwenstack.state.paths import state_dir
from qwenstack.state.runs import Run, Subject, save_run
from tests.measure.scripted_server import serve
from tests.rig.cli import QWENSTACK

KEY = "plant-a-key-9f3a"
SHORT = ("--prompt", "64", "--depth", "1k", "--concurrency", "2", "--generate", "8", "--repeats", "2")


@pytest.fixture
def cli(run, tmp_path):
    """The PATH holds no `docker`, and an nvidia-smi whose GPU fills up by 100 MiB each time it is asked."""
    smi = tmp_path / "nvidia-smi"
    smi.write_text(
        f'#!/bin/sh\nread used < "{smi}.used"\necho $((used + 100)) > "{smi}.used"\n'
        'echo "Test GPU, 16384 MiB, $((used + 100)) MiB, 8.6, 580.1, GPU-1"\n'
    )
    smi.chmod(0o755)
    smi.with_suffix(".used").write_text("0\n")
    return lambda *arguments, **env: run(*arguments, env={"PATH": str(tmp_path)} | env)


def test_check_passes_a_right_server_and_stores_no_key(cli):
    with serve(key=KEY, model=f"echo-{KEY}") as server:
        result = cli("check", "--url", f"{server.url}/v1/", "--quick", "--json", QWENSTACK_API_KEY=KEY)
    answer = json.loads(result.stdout)
    not_passed = {check["name"]: check["status"] for check in answer["checks"] if check["status"] != "pass"}
    assert (result.returncode, answer["ok"], not_passed) == (0, True, {"image": "skip"})
    (stored,) = state_dir().glob("runs/*.json")
    assert json.loads(stored.read_text())["version"] == 1
    assert KEY not in stored.read_text() + result.stdout + result.stderr


def test_check_exits_1_and_shows_the_wrong_answer(cli):
    with serve("wrong-chat") as server:
        result = cli("check", "--url", server.url, "--only", "chat,tool-call")
    assert result.returncode == 1
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:]] == [["chat", "fail"], ["tool-call", "pass"]]
    assert "seen: Lyon" in result.stderr


@pytest.mark.parametrize(
    ("command", "words", "part"),
    [
        (["bench", *SHORT], "[2/", lambda run: run["speeds"]["measurements"]),
        (["bench", "--agent"], "turn 1:", lambda run: run["session"]["turns"]),
        (["check"], "chat: pass", lambda run: run["checks"][0]["status"] == "pass"),
        (["check", "--soak", "5m"], "turn 1,", lambda run: run["session"]["turns"]),
    ],
)
def test_ctrl_c_keeps_what_was_measured(command, words, part):
    with serve() as server:
        argv = [*QWENSTACK, *command, "--url", server.url, "--json"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            assert any(words in line for line in process.stderr)
            server.faults.add("hang")
            process.send_signal(signal.SIGINT)
            shown = json.loads(process.stdout.read())
    (stored,) = state_dir().glob("runs/*.json")
    assert (process.returncode, shown["ok"], "interrupted" in stored.read_text()) == (130, False, True)
    assert part(shown) and part(json.loads(stored.read_text()))


def test_a_server_that_hangs_ends_in_a_message(cli):
    with serve("hang") as server:
        result = cli("bench", "--url", server.url, "--timeout", "1")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"error: {server.url}/v1/models gave no answer for 1 s.")


def test_bench_records_host_peak_memory_and_acceptance_and_report_compares(cli, tmp_path):
    with serve() as server:
        first = json.loads(cli("bench", "--url", server.url, *SHORT, "--json").stdout)
        assert first["speeds"]["peak_gpu_mib"] == int((tmp_path / "nvidia-smi.used").read_text())
        assert "75%" in cli("bench", "--url", server.url, *SHORT).stdout
    assert first["subject"]["host"]["gpus"][0]["name"] == "Test GPU"
    compared = cli("report", first["id"][:6], "last").stdout
    assert [
        line.count("%)") + line.count("(same)") for line in compared.splitlines() if line.startswith("pp64 tg8 d1024")
    ] == [0, 3]
    rows = list(csv.DictReader(io.StringIO(cli("report", "--csv").stdout)))
    assert len(rows) == 8
    assert float(rows[0]["throughput"]) == pytest.approx(
        first["speeds"]["measurements"][0]["throughput"]["mean"], abs=1e-3
    )


def test_a_damaged_or_newer_run_does_not_hide_the_others(cli):
    good = Run(kind="check", subject=Subject(name="a"), checks=[CheckResult(name="chat", status="pass", detail="")])
    save_run(good)
    for name, text in {"cut": '{"version": 1, "id', "newer": '{"version": 99}', "odd": '{"version": 1}'}.items():
        (state_dir() / "runs" / f"{name}.json").write_text(text)
    result = cli("report", "--json")
    assert [run["id"] for run in json.loads(result.stdout)["runs"]] == [good.id]
    assert result.stderr.count("warning: left out") == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "demo", "--url", "localhost:1"], "Both a stack and --url"),
        (["bench", "--url", "localhost:1", "--depth", "131,072"], "a comma parts two values"),
        (["bench", "--url", "localhost:1", "--concurrency", "100000"], "from 1 to 200"),
        (["tune", "cpu-demo", "--budget", "30"], "with its unit"),
        (["tune", "cpu-demo", "--space", "thread=1,2"], "threads"),
        (["report", "nothing"], "matches no stored runs"),
    ],
)
def test_bad_input(cli, arguments, words):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_times_and_counts_as_people_type_them():
    assert [measuring.seconds(text, "") for text in ("90s", "30 min", "1h30m", "1.5H")] == [90, 1800, 5400, 5400]
    assert amounts.counts(["512, 2K", "4_096"], "") == [512, 2048, 4096]
