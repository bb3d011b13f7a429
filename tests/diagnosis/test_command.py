import gzip
import json

import pytest

TAKEN = "Bind for 127.0.0.1:8033 failed: port is already allocated\n"


@pytest.mark.parametrize("arguments", [["-"], []])
def test_a_piped_error_is_printed_with_its_fix_and_exits_1(run, arguments):
    done = run("diagnose", *arguments, input=TAKEN)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith(f"error: Port 8033 is taken by another container or program.\n  seen: {TAKEN}  fix:")


@pytest.mark.parametrize("saved", [TAKEN.encode("utf-16"), gzip.compress(TAKEN.encode())], ids=["utf-16", "gzip"])
def test_a_file_as_json(run, tmp_path, saved):
    (tmp_path / "log").write_bytes(saved)
    report = json.loads(run("diagnose", "log", "--json", cwd=tmp_path).stdout)
    [finding] = report["findings"]
    assert (report["ok"], finding["severity"], finding["code"]) == (False, "error", "port-in-use")
    assert "--set port=" in finding["fix"]


def test_nothing_known_says_so_and_exits_0(run):
    done = run("diagnose", input="KeyError: 'gate'\n")
    assert done.returncode == 0
    assert "does not know this failure" in done.stdout


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("absent.log", "Cannot read absent.log: No such file"),
        (".", "Is a directory"),
        ("empty.log", "The log is empty"),
        ("cut.gz", "Cannot read cut.gz"),
        ("absent", "There is no file absent"),
    ],
)
def test_a_log_that_cannot_be_read_is_bad_input(run, tmp_path, source, said):
    (tmp_path / "empty.log").touch()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(TAKEN.encode())[:20])
    done = run("diagnose", source, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
