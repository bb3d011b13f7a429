from dataclasses import replace

import pytest

from qwenstack.facts.host import Gpu, Host
from qwenstack.host.toolkit import gpu_access, toolkit_findings
from qwenstack.images.compatibility import architecture_findings, cuda_findings
from qwenstack.runtime.machine import Machine
from tests.host.fake_smi import install
from tests.sizing.planning import builtin, codes


@pytest.mark.parametrize(
    ("recipe", "card", "capability", "driver", "expected"),
    [
        ("desktop-16gb", "GeForce RTX 5070 Ti", 120, "580.65", []),
        ("desktop-16gb", "GeForce RTX 3090", 86, "550.54", [("error", "driver-too-old")]),
        ("desktop-16gb", "A100", 80, "550.54", [("warning", "driver-too-old")]),
        ("desktop-16gb", "GeForce RTX 3090", 86, None, []),
        ("datacenter-80gb", "H100", 90, "570.26", [("error", "driver-too-old")]),
        ("datacenter-80gb", "V100", 70, "580.65", [("error", "gpu-unsupported")]),
        ("gb10-fp8", "GB10", 121, "580.126.09", []),
        ("cpu-demo", "GeForce GTX 1080", 61, "470.82", []),
    ],
)
def test_driver_and_card_against_the_image(recipe, card, capability, driver, expected):
    host = Host(gpus=(Gpu(0, card, capability=capability),), driver=driver)
    assert [(found.severity, found.code) for found in cuda_findings(builtin(recipe), host)] == expected


def test_an_arm_image_on_an_x86_host():
    host = Host(architecture="amd64")
    for_arm = builtin("gb10-fp8", image="vllm/vllm-openai:v0.20.0-aarch64-cu130-ubuntu2404")
    (finding,) = architecture_findings(for_arm, host)
    assert (finding.severity, finding.fix) == ("error", "--set image=vllm/vllm-openai:v0.20.0")
    assert not architecture_findings(for_arm, replace(host, architecture="arm64"))
    assert not architecture_findings(builtin("gb10-nvfp4"), host)
    assert codes(architecture_findings(builtin("cpu-demo"), host, "arm64"), "warning") == ["wrong-architecture"]


def test_the_toolkit_is_found_by_its_hook(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "", name="nvidia-container-runtime-hook")
    assert "the container toolkit" in gpu_access({}, Machine())


def test_a_host_that_cannot_be_searched_is_not_said_to_lack_the_toolkit():
    assert gpu_access({}, None) is None
    assert gpu_access({"OperatingSystem": "Docker Desktop"}, Machine()) is None
    assert gpu_access({"Runtimes": {"nvidia": {}}}, None) == ["the nvidia runtime"]


def test_toolkit_findings():
    recipe, info = builtin("gb10-fp8"), {"Runtimes": {"runc": {}}}
    assert codes(toolkit_findings(recipe, info, []), "error") == ["no-nvidia-runtime"]
    assert codes(toolkit_findings(recipe, info, ["CDI"]), "warning") == ["cdi-only"]
    assert not toolkit_findings(recipe, info, None)
    assert not toolkit_findings(recipe, info, ["the container toolkit"])
    named = builtin("gb10-fp8", container={"runtime": "nvidia"})
    assert "container.runtime=null" in toolkit_findings(named, info, ["the container toolkit"])[0].fix
