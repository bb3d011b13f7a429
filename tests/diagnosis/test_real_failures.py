"""Failures caused on a real Docker engine with real llama.cpp, and explained by `up` and by `diagnose`."""

import json
import socket
import subprocess
import urllib.error
import urllib.request

import pytest


@pytest.fixture
def recipe(stack_name, free_port, demo_settings):
    settings = [*demo_settings, f"port={free_port}", "context=512", "threads=1"]
    return ["cpu-demo", "--name", stack_name, *(f"--set={setting}" for setting in settings)]


def errors(done):
    found = [finding for finding in json.loads(done.stdout)["findings"] if finding["severity"] == "error"]
    assert done.returncode == (1 if found else 0), done.stderr
    return {finding["code"]: finding for finding in found}


@pytest.fixture
def explained(run, recipe, stack_name):
    """Fails `up` with these arguments. It and a later `diagnose` of the stack must both name this one cause."""

    def fail(code, *arguments):
        assert code in errors(run("up", *recipe, "--force", "--json", *arguments))
        later = errors(run("diagnose", stack_name, "--json"))
        assert list(later) == [code]
        return later[code]

    return fail


def test_a_truncated_gguf(explained, small_model, tmp_path):
    with small_model.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(20_000_000))
    assert "download" in explained("bad-gguf-file", f"--set=model={tmp_path / 'cut.gguf'}")["fix"]


def test_a_flag_that_the_engine_lacks(explained):
    assert "--no-such-thing" in explained("unrecognized-arguments", "--", "--no-such-thing")["cause"]


def test_an_out_of_memory_kill(explained):
    # Far more cache than the limit and as much swap can hold.
    found = explained("host-oom-kill", "--set=container.memory=64m", "--set=context=32768")
    assert "container.memory" in found["fix"]


def test_no_gpu_runtime(explained, engine):
    # A host with the toolkit can still be asked for a runtime that it lacks.
    setting = "--set=container.runtime=absent" if "nvidia" in engine.info()["Runtimes"] else "--set=container.gpus=all"
    assert "nvidia-ctk" in explained("no-nvidia-runtime", setting)["fix"]


def test_a_taken_port(run, recipe, free_port, tmp_path):
    file = tmp_path / "compose.yml"
    run("render", *recipe, "-o", file, check=True)
    with socket.create_server(("127.0.0.1", free_port)):
        assert list(errors(run("up", *recipe, "--json"))) == ["port-in-use"]
        # `up` looks before it starts, so Docker's own wording comes only from plain Compose.
        plain = subprocess.run(["docker", "compose", "-f", file, "up", "-d"], capture_output=True, text=True)
    assert str(free_port) in errors(run("diagnose", "--json", input=plain.stderr))["port-in-use"]["cause"]


def test_our_own_requests_without_the_key_are_no_trouble(run, recipe, stack_name):
    run("up", *recipe, check=True)
    findings = json.loads(run("diagnose", stack_name, "--json").stdout)["findings"]
    assert [finding["severity"] for finding in findings if finding["code"] == "api-key-wrong"] == ["info"]


def test_a_healthy_stack_has_no_error_until_a_prompt_is_too_long(run, recipe, stack_name, free_port):
    run("up", *recipe, "--set=require_api_key=false", check=True)
    assert errors(run("diagnose", stack_name, "--json")) == {}
    with pytest.raises(urllib.error.HTTPError, match="400"):
        urllib.request.urlopen(
            f"http://127.0.0.1:{free_port}/completion", json.dumps({"prompt": "a b " * 999}).encode()
        )
    assert list(errors(run("diagnose", stack_name, "--json"))) == ["context-exceeded"]


def test_a_segmentation_fault_that_leaves_no_line_in_the_log(explained):
    found = explained("unknown", "--set=container.entrypoint=[sh, -c, exit 139]")
    assert "crashed" in found["cause"]
    assert "dmesg" not in found["fix"]
