import json
import socket
import time

import pytest

from qwenstack.doctor import examine as doctor
from qwenstack.doctor.deadline import Probe
from qwenstack.facts.cards import described_host
from qwenstack.preparing.preflight import host_for, preflight
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import list_stacks
from qwenstack.stack.up import up
from tests.host.fake_smi import GB10, RTX_3080, V100, answering, install
from tests.sizing.gguf_maker import Design, make_model
from tests.sizing.planning import builtin, codes


@pytest.fixture
def daemon(engine):
    return connect()


@pytest.fixture
def two_cards(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "", name="nvidia-container-runtime-hook")
    install(tmp_path, monkeypatch, answering(RTX_3080, V100))


def by_code(result):
    return {finding["code"]: finding for finding in json.loads(result.stdout)["findings"]}


def test_a_healthy_host_passes_and_the_token_stays_hidden(engine, run, free_port):
    token = "hf_" + "q" * 34
    result = run("doctor", "cpu-demo", "--set", f"port={free_port}", "--json", env={"HF_TOKEN": token})
    assert result.returncode == 0, result.stdout + result.stderr
    assert {"docker", "compose", "buildx", "cpu", "ram", "fits", "disk", "port", "token"} <= by_code(result).keys()
    assert token not in result.stdout + result.stderr


def test_a_taken_port_and_a_mangled_token(engine, run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = run("doctor", "cpu-demo", "--set", f"port={port}", "--json", env={"HF_TOKEN": '"hf_abc"'})
    assert result.returncode == 1
    assert "--set port=" in by_code(result)["port-in-use"]["fix"]
    assert by_code(result)["token-malformed"]["severity"] == "warning"


def test_without_docker_the_rest_is_still_checked(run, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, answering(GB10, cuda="13.0"))
    result = run("doctor", "--json", env={"PATH": str(tmp_path)})
    found = by_code(result)
    assert (result.returncode, json.loads(result.stdout)["recipe"]) == (1, "gb10-nvfp4")
    assert "system's RAM" in found["gpu"]["cause"]
    assert found["docker-missing"]["severity"] == "error"
    assert all(finding["fix"] for finding in found.values() if finding["severity"] != "info")


def test_a_docker_that_hangs_is_a_finding(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "exec sleep 8", name="docker")
    monkeypatch.setattr(doctor, "PROBE_SECONDS", 1)
    found = codes(doctor.doctor(builtin("cpu-demo")).findings)
    assert (found[:3], "ram" in found) == (["probe-hung"] * 3, True)


def test_a_probe_that_crashes_or_hangs_is_a_finding():
    assert codes(Probe("x", "y", lambda: 1 / 0, 5).outcome()[1]) == ["probe-failed"]
    assert codes(Probe("x", "y", lambda: time.sleep(2), 0.01).outcome()[1]) == ["probe-hung"]


def test_deep_runs_in_a_real_container(daemon, base_image):
    (deep,) = (
        found
        for found in doctor.doctor(builtin("cpu-demo", image=base_image), deep=True).findings
        if found.code == "gpu-deep"
    )
    if gpus := host_for(None, daemon).gpus:
        assert gpus[0].name in deep.cause
    else:
        assert (deep.severity, "nvidia-container-toolkit" in deep.fix, bool(deep.evidence)) == ("error", True, True)


def test_preflight_warns_of_the_guides_tight_fit(daemon, two_cards):
    findings = preflight(builtin("turboquant", prompt_cache_mib=0, flags={"ctx-checkpoints": 0}), daemon)
    assert [(finding.severity, finding.code) for finding in findings] == [("warning", "tight-fit")]


def test_preflight_refuses_what_cannot_fit(daemon, two_cards):
    findings = preflight(builtin("turboquant", tensor_split=[16, 10]), daemon)
    assert (codes(findings, "warning"), codes(findings, "error")) == (["split-reversed"], ["does-not-fit"])


def test_a_full_prompt_cache_or_a_container_limit_only_warns(daemon):
    for changes in ({"prompt_cache_mib": 1 << 24}, {"container": {"memory": "64m"}}):
        findings = preflight(builtin("cpu-demo", **changes), daemon)
        assert [(finding.severity, finding.code) for finding in findings] == [("warning", "may-not-fit")]


def test_preflight_never_blocks_on_what_it_cannot_know(daemon, two_cards, tmp_path, monkeypatch):
    (tmp_path / "broken.gguf").write_bytes(b"GGUF\3\0\0\0")
    unknown = make_model(tmp_path / "unknown.gguf", Design("mamba"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for model in (tmp_path / "broken.gguf", unknown, "somebody/model-GGUF"):
        findings = preflight(builtin("desktop-16gb", model=str(model)), daemon)
        assert ("info", "not-sized") in [(finding.severity, finding.code) for finding in findings]
        assert "error" not in [finding.severity for finding in findings]
    install(tmp_path, monkeypatch, "exit 9")
    findings = preflight(builtin("dense-27b", prompt_cache_mib=0, flags={"ctx-checkpoints": 0}), daemon)
    assert [(finding.severity, finding.code) for finding in findings] == [("warning", "gpu-unknown")]


def test_a_host_without_a_gpu_is_told_that_and_nothing_about_images_or_toolkits(daemon, monkeypatch):
    monkeypatch.setattr("qwenstack.preparing.preflight.probe_host", lambda *_, **__: described_host(["none"], "64"))
    (finding,) = preflight(builtin("gb10-fp8"), daemon)
    assert "needs an NVIDIA GPU" in finding.cause


def test_a_running_stack_counts_for_others_and_not_for_itself(
    daemon, llama_image, small_model, stack_name, free_port, monkeypatch
):
    recipe = builtin("cpu-demo", name=stack_name, image=llama_image, model=str(small_model), port=free_port)
    up(recipe)
    idle = host_for(None, None).emptied()
    monkeypatch.setattr("qwenstack.preparing.preflight.probe_host", lambda *_, **__: idle)
    monkeypatch.setattr("qwenstack.preparing.preflight.list_stacks", lambda d: list_stacks(d, stack_name))
    assert host_for("another", daemon).ram_used > small_model.stat().st_size
    assert host_for(stack_name, daemon).ram_used == 0
