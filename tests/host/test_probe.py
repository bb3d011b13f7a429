from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.facts.host import GIB, MIB, Gpu, Host
from qwenstack.host import probe
from qwenstack.host.findings import host_findings
from qwenstack.host.probes.nvidia import parse_gpus
from tests.host.fake_smi import GB10, HEADER, RTX_3080, V100, answering, install

INFO = {"Architecture": "aarch64", "NCPU": 20, "MemTotal": 120 * GIB, "KernelVersion": "6.11.0-nvidia"}


def daemon(ssh=None, **info):
    return SimpleNamespace(is_local=False, ssh=ssh, sdk=SimpleNamespace(info=lambda: INFO | info))


def test_two_cards(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, answering(RTX_3080, V100))
    host = probe.probe_host()
    assert host.gpus == (
        Gpu(0, "NVIDIA GeForce RTX 3080", 10 * GIB, 5 * MIB, 86, "GPU-bb"),
        Gpu(1, "Tesla V100-PCIE-16GB", 16 * GIB, 0, 70, "GPU-cc"),
    )
    assert (host.driver, host.driver_cuda, host.gpu_problem) == ("570.86.10", "12.8", "")
    assert host.ram_total > GIB and host.threads >= host.cores >= 1
    assert probe.gpu_memory_in_use() == 5 * MIB


def test_a_gb10_reports_memory_by_process(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, answering(GB10, processes="11, 1000 MiB\n12, 24 MiB\n13, [N/A]"))
    (gpu,) = probe.probe_host().gpus
    assert (gpu.is_gb10, gpu.memory_total) == (True, None)
    assert probe.gpu_memory_in_use() == GIB


@pytest.mark.parametrize("row", ["Orin (nvgpu), [N/A], [N/A], 8.7, N/A", "NVIDIA Thor, [N/A], [N/A], 11.0, 580.00"])
def test_a_jetson_is_no_gb10(row):
    (gpu,), _ = parse_gpus(row)
    assert gpu.shares_ram and not gpu.is_gb10


def test_rows_without_units_between_warnings():
    gpus, driver = parse_gpus(
        "WARNING: infoROM is corrupted, see the log\r\nRTX 4070 Ti SUPER, 16376, 14360, 8.9, 591.44\r\n"
    )
    assert (gpus, driver) == ((Gpu(0, "RTX 4070 Ti SUPER", 16376 * MIB, 14360 * MIB, 89),), "591.44")


@given(st.lists(st.lists(st.sampled_from([*HEADER.split(", "), *GB10.split(", "), "8 MiB", ""]) | st.text(max_size=5))))
def test_any_output_gives_numbered_gpus(rows):
    gpus, _ = parse_gpus("\n".join(map(", ".join, rows)))
    assert [gpu.index for gpu in gpus] == list(range(len(gpus)))
    assert all(gpu.name and gpu.memory_total != 0 for gpu in gpus)


def test_a_driver_too_old_to_know_the_capability(tmp_path, monkeypatch):
    refusal = """case "$1" in *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;; esac"""
    table = "name, memory.total [MiB], memory.used [MiB], driver_version\nTesla P40, 23040 MiB, 0 MiB, 470.82"
    install(tmp_path, monkeypatch, f"{refusal}; echo '{table}'")
    host = probe.probe_host()
    assert (host.gpus[0].capability, host.driver) == (None, "470.82")


def test_wsl_keeps_nvidia_smi_off_the_path(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, answering(V100), name="hidden-smi")
    monkeypatch.setattr("qwenstack.host.probes.nvidia.PROGRAMS", ("absent-smi", str(tmp_path / "hidden-smi")))
    assert probe.probe_host().gpus[0].capability == 70


@pytest.mark.parametrize(
    ("script", "problem", "fix"),
    [
        ("kill -SEGV $$", "crashed", "ubuntu-drivers"),
        ("exec sleep 5", "no answer", "ubuntu-drivers"),
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "code 18", "sudo reboot"),
        ("printf '\\377 nonsense'", "nonsense", "ubuntu-drivers"),
    ],
)
def test_a_failing_nvidia_smi_is_a_warning_and_not_no_gpu(tmp_path, monkeypatch, script, problem, fix):
    install(tmp_path, monkeypatch, script)
    monkeypatch.setattr("qwenstack.host.probes.nvidia.SMI_SECONDS", 1)
    finding = next(host_findings(probe.probe_host()))
    assert (finding.severity, problem in finding.cause, fix in finding.fix) == ("warning", True, True)


def test_plain_tcp_never_shows_this_machine(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, answering(V100))
    expected = Host(
        gpu_problem=probe.NO_SHELL, architecture="arm64", cores=20, threads=20, ram_total=120 * GIB, is_remote=True
    )
    assert probe.probe_host(daemon()) == expected
    assert probe.gpu_memory_in_use(daemon()) is None


def test_an_ssh_host_is_probed_there(tmp_path, monkeypatch):
    memory = f"MemTotal: {120 << 20} kB\nMemFree: {42 << 20} kB\nMemAvailable: {116 << 20} kB"
    script = f"""case "$1" in *meminfo) echo '{memory}';; *query-gpu*) echo '{GB10}';; esac"""
    install(tmp_path, monkeypatch, script, name="stand-in-ssh")
    host = probe.probe_host(daemon(["stand-in-ssh"]))
    assert (host.gpus[0].is_gb10, host.ram_available, host.ram_free) == (True, 116 * GIB, 42 * GIB)
    said = {finding.code: finding.cause for finding in host_findings(host)}
    assert "116.0 GiB available, 42.0 GiB free" in said["ram"]
    assert "74.0 GiB" in said["page-cache"]


def test_wsl_is_told_by_its_kernel():
    assert probe.probe_host(daemon(KernelVersion="5.15.167.4-microsoft-standard-WSL2")).is_wsl


@pytest.mark.parametrize(
    ("limits", "share"), [("245.00 W, 350.00 W", 0.7), ("420.00 W, 350.00 W", None), ("[N/A], [N/A]", None)]
)
def test_a_lowered_power_limit_is_read(limits, share):
    (gpu,), _ = parse_gpus(f"NVIDIA GeForce RTX 3090, 24576 MiB, 1 MiB, 8.6, 580.1, GPU-1, {limits}")
    assert gpu.power_share == share
