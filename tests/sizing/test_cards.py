"""The card table, by the names that people and drivers use."""

import pytest

from qwenstack.errors import InputError
from qwenstack.facts.cards import all_cards, card_named, card_of
from qwenstack.facts.cuda import facts, parse_architectures
from qwenstack.facts.host import MIB, Gpu
from qwenstack.facts.makers import makers


def test_every_card_is_found_by_its_own_name_and_as_a_gpu():
    for card in all_cards():
        assert card_named(card.name) is card is card_of(card.as_gpu())
        assert (str(card.capability) in facts()["architectures"]) == (card.maker == "nvidia")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("3060", "RTX 3060"),
        ("RTX 3060 12GB", "RTX 3060"),
        ("rtx3060-8gb", "RTX 3060 8GB"),
        ("3080 12 GB", "RTX 3080 12GB"),
        ("rtx4060ti16gb", "RTX 4060 Ti 16GB"),
        ("4070 mobile", "RTX 4070 Laptop"),
        ("1080ti", "GTX 1080 Ti"),
        ("Tesla P40 24GB", "P40"),
        ("a100", "A100"),
        ("7900xtx", "RX 7900 XTX"),
        ("Strix Halo", "Radeon 8060S"),
        ("b580", "Arc B580"),
        ("rtx3090 48gb", None),
    ],
)
def test_names_as_people_type_them(typed, name):
    assert getattr(card_named(typed), "name", None) == name


@pytest.mark.parametrize(
    ("reported", "mib", "bandwidth"),
    [
        ("NVIDIA GeForce RTX 3060", 12288, 360),
        ("NVIDIA GeForce RTX 3060", 8192, 240),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", 16376, 576),
        ("Tesla V100-SXM2-32GB", 32768, 900),
        ("NVIDIA A100-PCIE-40GB", 40960, 1555),
        ("NVIDIA A100 80GB PCIe", 81920, 1935),
        ("NVIDIA A100-SXM4-80GB", 81920, 2039),
        ("NVIDIA H100 80GB HBM3", 81559, 3350),
        ("NVIDIA RTX 6000 Ada Generation", 49140, 960),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 97887, 1792),
        ("NVIDIA GB10", 0, 273),
    ],
)
def test_names_as_the_driver_gives_them(reported, mib, bandwidth):
    assert card_of(Gpu(0, reported, mib * MIB or None)).bandwidth == bandwidth


def test_every_card_has_a_maker():
    assert {card.maker for card in all_cards()} == set(makers())


@pytest.mark.parametrize("text", ["RTX 3090, v100", "rtx3090 v100", "70;3060 12GB", "sm_86,Tesla V100"])
def test_build_takes_cards_for_architectures(text):
    assert parse_architectures(text) == (70, 86)


def test_build_refuses_a_card_without_cuda():
    with pytest.raises(InputError, match="does not run CUDA"):
        parse_architectures("rx 7900 xtx")
