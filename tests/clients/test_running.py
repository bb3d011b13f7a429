"""`connect --run` and `--url`, with a program that tells how it was started in place of each client."""

import json
import os
import sys
import tomllib

import pytest

from qwenstack.clients.running import run as run_client
from tests.clients.helpers import connection, said

TELLER = f"""#!{sys.executable}
import json, os, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print(os.environ.get("VERSION", "1.18.0")))
words = [*sys.argv[1:], *os.environ.values()]
files = {{word: open(word).read() for word in words if "/qwenstack-" in word and os.path.isfile(word)}}
json.dump({{"argv": sys.argv[1:], "env": dict(os.environ), "files": files}}, open(os.environ["TOLD"], "w"))
sys.exit(7)
"""


@pytest.fixture
def told(tmp_path, monkeypatch):
    for program in ("claude", "codex", "aider", "opencode", "qwen"):
        (tmp_path / program).write_text(TELLER)
        (tmp_path / program).chmod(0o755)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TOLD", str(tmp_path / "told"))
    return lambda: json.loads((tmp_path / "told").read_text())


@pytest.mark.parametrize("client", ["claude-code", "codex", "aider", "opencode", "qwen-code"])
def test_the_key_is_in_the_environment_alone_and_nothing_stays(client, told, tmp_path, monkeypatch):
    monkeypatch.setenv("QWENSTACK_API_KEY", "planted-key")
    assert run_client(connection(client, has_key=True), ["-x", "a b"]) == 7
    start = told()
    assert start["argv"][-2:] == ["-x", "a b"]
    assert start["env"]["QWENSTACK_API_KEY"] == "planted-key"
    assert "planted-key" not in json.dumps([start["argv"], start["files"]])
    assert "http://127.0.0.1:9001" in json.dumps(start)
    assert not any(map(os.path.exists, start["files"]))
    assert list((tmp_path / "home").iterdir()) == []


def test_opencode_2_runs_without_its_shared_service_and_has_no_other_provider(told, monkeypatch):
    monkeypatch.setenv("VERSION", "opencode v2.2.5")
    run_client(connection("opencode"), ["run", "--", "Hello"])
    assert told()["argv"] == ["run", "--standalone", "--", "Hello"]
    settings = json.loads(told()["env"]["OPENCODE_CONFIG_CONTENT"])
    assert settings["enabled_providers"] == list(settings["provider"])


def test_codex_gets_its_settings_as_flags(told):
    made = connection("codex", has_key=False, models=['a "b" é'])
    run_client(made, [])
    settings = tomllib.loads("\n".join(told()["argv"][1::2]))
    assert (settings["model"], settings["web_search"]) == ('a "b" é', "disabled")


def test_the_clients_arguments_pass_with_or_without_a_stack(run, told):
    assert run("connect", "codex", "gb10-nvfp4", "--run", "--", "exec", "--json").returncode == 7
    assert told()["argv"][-2:] == ["exec", "--json"]
    refused = run("connect", "codex", "--url", "nonsense://", "--run", "--", "exec")
    assert "not an http or https address" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["codex", "--run", "--write"], "--write and --run do not go together"),
        (["codex", "--url", "http://a", "--from", "here"], "--url and --from"),
        (["codex", "gb10-nvfp4", "exec"], "need --run"),
        (["curl", "--run"], "cannot start curl"),
    ],
)
def test_options_that_make_no_sense(run, arguments, words):
    result = run("connect", *arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_a_client_that_is_not_installed(run, tmp_path):
    assert "`codex` is not on the PATH" in run("connect", "codex", "--run", env={"PATH": str(tmp_path)}).stderr


def test_a_url_replaces_every_route(run):
    assert "ssh" not in said(connection("curl", url="https://llm.example.org"))
    result = run("connect", "codex", "gb10-nvfp4", "--url", "https://llm.example.org/qwen/v1/")
    assert (
        tomllib.loads(result.stdout)["model_providers"]["qwenstack-gb10-nvfp4"]["base_url"]
        == "https://llm.example.org/qwen/v1"
    )
