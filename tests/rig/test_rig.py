"""The rig itself: a swallowed skip would weaken every other test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

_ROOT = Path(__file__).parents[2]
_SAMPLE_SUITE = """
import pytest
from tests.rig.need import unavailable

def test_passes(): pass
def test_needs_a_tool(): unavailable("no such tool")
def test_needs_an_outside_file(shared_file): shared_file("absent")
@pytest.mark.optin
def test_slow(): pass
"""


@pytest.mark.parametrize(
    ("ci", "options", "summary"),
    [
        ("", [], "1 passed, 2 skipped, 1 deselected"),
        ("true", [], "1 failed, 1 passed, 1 skipped, 1 deselected"),
        ("true", ["-m", "optin"], "1 passed, 3 deselected"),
    ],
)
def test_skips_fail_in_ci_and_optin_tests_wait_to_be_asked(tmp_path, ci, options, summary):
    shutil.copy(_ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(_SAMPLE_SUITE)
    environment = {**os.environ, "CI": ci, "PYTHONPATH": str(_ROOT), "PYTEST_ADDOPTS": ""}
    argv = [sys.executable, "-m", "pytest", "-q", *options]
    done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(summary), done.stdout
