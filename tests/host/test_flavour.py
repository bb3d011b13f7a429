"""What changes under Podman and rootless Docker, and whether a container will be able to open its GPUs."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from qwenstack import load_recipe
from qwenstack.errors import QwenstackError
from qwenstack.facts.cards import described_host
from qwenstack.host.access import access_findings, gpu_variables
from qwenstack.host.flavour import adapted
from qwenstack.runtime.daemon import Daemon, current_key
from qwenstack.runtime.images import is_same_name
from tests.host import fake_smi, fake_sysfs
from tests.sizing.planning import codes


def daemon_of(name, version, *options, **more):
    info = {"ServerVersion": version, "SecurityOptions": [f"name={option}" for option in options]} | more
    sdk = SimpleNamespace(info=lambda: info, version=lambda: {"Components": [{"Name": f"{name} Engine"}]})
    return Daemon("unix:///nowhere", sdk)


def with_ways(monkeypatch, *ways):
    for module in ("flavour", "access"):
        monkeypatch.setattr(f"qwenstack.host.{module}.gpu_access", lambda *_: [*ways])


@pytest.mark.parametrize(
    ("daemon", "way", "uses_cdi", "locks", "found"),
    [
        (daemon_of("Docker", "28.2.2"), "the container toolkit", False, True, []),
        (daemon_of("Docker", "28.2.2", "rootless"), "the container toolkit", False, False, []),
        (daemon_of("Docker", "28.2.2", "rootless"), "CDI", True, False, []),
        (daemon_of("Docker", "24.0.7", "rootless"), "CDI", False, False, ["cdi-only"]),
        (daemon_of("Podman", "5.10.0"), "CDI", True, True, []),
        (daemon_of("Podman", "5.8.2", "rootless", "selinux"), "CDI", True, False, ["selinux-gpu"]),
        (daemon_of("Podman", "5.8.2"), "the container toolkit", True, True, ["cdi-spec-missing"]),
        (daemon_of("Podman", "4.9.3"), "CDI", True, True, ["cdi-unsupported"]),
    ],
)
def test_each_daemon_gets_what_it_takes(monkeypatch, daemon, way, uses_cdi, locks, found):
    with_ways(monkeypatch, way)
    said = []
    recipe = adapted(load_recipe("desktop-16gb"), daemon, said.append)
    assert (recipe.uses_cdi, "memlock" in recipe.container.ulimits) == (uses_cdi, locks)
    assert len(said) == uses_cdi + (not locks)
    assert codes(access_findings(recipe, described_host(["rtx4080"], None), daemon)) == found
    assert adapted(recipe, daemon, pytest.fail) == recipe


def test_a_recipe_that_refuses_cdi_is_left_alone_and_told(monkeypatch):
    with_ways(monkeypatch, "the container toolkit")
    recipe, daemon = load_recipe("desktop-16gb", ["container.cdi=false"]), daemon_of("Podman", "5.8.2")
    assert adapted(recipe, daemon, pytest.fail) == recipe
    assert codes(access_findings(recipe, described_host(["rtx4080"], None), daemon)) == ["cdi-needed"]


@pytest.mark.parametrize(
    ("daemon", "mode", "found"),
    [
        (daemon_of("Docker", "28.2.2"), 0o660, []),
        (daemon_of("Docker", "28.2.2"), None, ["no-gpu-device"]),
        (daemon_of("Docker", "28.2.2", OperatingSystem="Docker Desktop"), 0o660, ["no-gpu-device"]),
        (daemon_of("Podman", "4.9.3", "rootless"), 0o660, ["gpu-device-closed"]),
        (daemon_of("Podman", "4.9.3", "rootless"), 0o666, []),
    ],
)
def test_whether_a_render_node_can_be_opened(tmp_path, daemon, mode, found):
    node, host = tmp_path / "renderD128", described_host(["rx7900xtx"], None)
    if mode:
        node.touch()
        node.chmod(mode)
    host = replace(host, gpus=(replace(host.gpus[0], node=str(node)),))
    assert codes(access_findings(load_recipe("desktop-16gb", ["maker=amd"]), host, daemon)) == found


@pytest.mark.parametrize("options", [[], ["rootless"]])
def test_the_variables_name_this_hosts_node_and_group(tmp_path, monkeypatch, options):
    fake_sysfs.install(tmp_path, monkeypatch, fake_sysfs.RYZEN_GRAPHICS, fake_sysfs.RX_7900_XTX, fake_sysfs.RX_7900_XTX)
    monkeypatch.setattr("qwenstack.host.drm.RENDER_NODES", str(tmp_path))
    (node := tmp_path / "renderD129").touch()
    recipe = load_recipe("desktop-16gb", ["maker=amd", "container.gpus=0"])
    group = {} if options else {"QWENSTACK_GPU_GROUP": str(node.stat().st_gid)}
    assert gpu_variables(recipe, daemon_of("Docker", "28.2.2", *options)) == {"QWENSTACK_GPU_0": str(node)} | group


@pytest.mark.parametrize("programs", [["podman"], ["podman", "docker"]])
def test_podman_without_dockers_command_line_is_explained(tmp_path, monkeypatch, programs):
    for name in programs:
        fake_smi.install(tmp_path, monkeypatch, "", name=name)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(QwenstackError, match="drives Podman through Docker's own command line"):
        current_key()


def test_an_images_name_as_podman_spells_it():
    assert is_same_name("docker.io/library/ubuntu:latest", "ubuntu")
    assert is_same_name("localhost/qwenstack/llamacpp:cpu-server", "qwenstack/llamacpp:cpu-server")
    assert not is_same_name("localhost:5000/a:1", "a:1")
    assert not is_same_name("docker.io/a/b:1", "a/b:2")
