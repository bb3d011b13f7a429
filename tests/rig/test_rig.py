"""The rig itself: a wrong conversion or a swallowed skip would weaken every other test."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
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


def test_the_image_serves_the_model_and_it_knows_a_capital(engine, llama_image, small_model, free_port):
    server = engine.containers.run(
        llama_image,
        ["--model", "/model.gguf", "--ctx-size", "512", "--threads", "1"],
        volumes=[f"{small_model}:/model.gguf:ro"],
        ports={8080: ("127.0.0.1", free_port)},
        detach=True,
    )
    try:
        while server.exec_run(["curl", "-fs", "localhost:8080/health"]).exit_code:
            time.sleep(0.2)
        question = "I am planning a trip through Europe next spring and need some help. " * 4
        question += "What is the capital of France?"
        body = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 24}
        url = f"http://127.0.0.1:{free_port}/v1/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
            assert "Paris" in json.load(reply)["choices"][0]["message"]["content"]
    finally:
        server.remove(force=True)
