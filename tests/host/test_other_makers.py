"""AMD's and Intel's GPUs, from the probe to the choice."""

from dataclasses import replace

import pytest

from qwenstack import load_recipe
from qwenstack.engines.plan import gpu_findings, plan
from qwenstack.facts.host import GIB, MIB
from qwenstack.host.findings import host_findings
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.hub.lookup import Models
from qwenstack.loading import recipe_from_data
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.prepare import prepare
from qwenstack.sizing.choose import choose
from tests.host import fake_smi
from tests.host.fake_sysfs import RX_7900_XTX, RYZEN_GRAPHICS, amd, install, intel, strix_halo
from tests.sizing.gguf_maker import QWEN_27B, make_model

MODELS = Models(ask_hub=False)
ON_AMD = load_recipe("qwen38-27b-24gb", ["maker=amd"])


@pytest.fixture
def host_with(tmp_path, monkeypatch):
    def probed(*devices, ram=64):
        install(tmp_path, monkeypatch, *devices)
        return replace(probe_host(), ram_total=ram * GIB, ram_available=(ram - 2) * GIB, gpu_problem="")

    return probed


def chosen(host):
    choice = choose(host, MODELS)
    return recipe_from_data({"extends": choice.extends} | choice.changes, "the choice")


def test_cards_are_listed_in_pci_order_without_a_processors_graphics(host_with):
    unknown = intel("0xe2ff", **{"tile0/physical_vram_size_bytes": hex(20 * GIB)})
    host = host_with(
        intel("0xa780"), RX_7900_XTX, amd("0x7777", "0xc0", 8 * GIB), intel("0xe20b"), unknown, RYZEN_GRAPHICS
    )
    assert [(gpu.index, gpu.maker, gpu.name, gpu.memory_total // MIB, gpu.node[-3:]) for gpu in host.gpus] == [
        (0, "amd", "RX 7900 XTX", 24560, "132"),
        (1, "amd", "AMD GPU 7777:c0", 8192, "131"),
        (2, "intel", "Arc B580", 12216, "130"),
        (3, "intel", "Intel GPU e2ff:00", 20480, "129"),
    ]
    assert gpu_memory_in_use() == 900 * MIB


@pytest.mark.parametrize("text", ["", "N/A", "-1", "9" * 5000, "007"])
def test_a_size_that_is_none_is_no_crash(host_with, text):
    assert host_with(RX_7900_XTX | {"mem_info_vram_total": text}).gpus == ()


@pytest.mark.parametrize(
    ("vram", "gtt", "ram", "capacity", "shares_ram", "is_held_back"),
    [(1, 124, 124, 124, True, False), (1, 62, 124, 63, True, True), (96, 15, 31, 96, False, False)],
)
def test_what_a_strix_halo_can_use(host_with, vram, gtt, ram, capacity, shares_ram, is_held_back):
    host = host_with(strix_halo(vram * GIB, gtt * GIB), ram=ram)
    device = plan(ON_AMD, host, MODELS).devices[0]
    assert (device.capacity, device.is_ram) == (capacity * GIB, shares_ram)
    assert any("ttm.pages_limit=" in found.fix for found in host_findings(host)) == is_held_back
    assert (chosen(host).maker, plan(chosen(host), host, MODELS).shortfall) == ("amd", 0)


def test_a_recipe_sees_only_its_makers_gpus(host_with, tmp_path, monkeypatch):
    fake_smi.install(tmp_path, monkeypatch, fake_smi.answering(fake_smi.RTX_3080))
    host = host_with(RX_7900_XTX)
    for recipe, index in ((load_recipe("desktop-16gb"), 0), (ON_AMD, 1)):
        assert [device.gpu_index for device in plan(recipe, host, MODELS).devices] == [index, None]
    assert (chosen(host).maker, chosen(host).container.gpus) == ("amd", "all")


def test_a_laptops_card_goes_before_its_processors_graphics(host_with, tmp_path, monkeypatch):
    fake_smi.install(tmp_path, monkeypatch, fake_smi.answering(fake_smi.RTX_3080))
    assert chosen(host_with(amd("0x15bf", "0xc1", 16 * GIB))).maker == "nvidia"


@pytest.mark.parametrize("card", ["rx9070xt", "strix-halo", "b580"])
def test_a_model_without_a_recipe_gets_the_vulkan_image(tmp_path, card):
    model = make_model(tmp_path / "any.gguf", replace(QWEN_27B, layers=4))
    recipe = prepare(model, target=Hardware([card]))
    assert (recipe.uses_render_nodes, "server-vulkan" in recipe.image, recipe.gpu_layers) == (True, True, 999)


def test_the_choice_keeps_other_render_nodes_out(host_with):
    recipe = chosen(host_with(intel("0xe20b"), RX_7900_XTX))
    assert (recipe.maker, recipe.container.gpus) == ("amd", "0")


@pytest.mark.parametrize(("name", "fix"), [("desktop-16gb", "--set maker=amd"), ("datacenter-80gb", "qwenstack init")])
def test_an_nvidia_recipe_on_an_amd_host_says_what_to_do(host_with, name, fix):
    (found,) = gpu_findings(load_recipe(name), host_with(RX_7900_XTX))
    assert (found.code, found.fix) == ("no-gpu", f"For its RX 7900 XTX: {fix}")
