"""What `init` picks."""

import json
from dataclasses import replace

import pytest

from qwenstack.engines import lint
from qwenstack.engines.preferences import Preferences
from qwenstack.facts.aims import AIMS
from qwenstack.facts.cards import all_cards
from qwenstack.facts.host import GIB, MIB, Gpu, Host
from qwenstack.hub.lookup import Models
from qwenstack.loading import recipe_from_data
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.preflight import image_findings, memory_findings
from qwenstack.sizing.choose import choose
from tests.hub.fixtures import cli
from tests.sizing.planning import codes, machine, plan

__all__ = ["cli"]

MODELS = Models(ask_hub=False)
CARDS = [card.name for card in all_cards()]


def recipe_of(choice):
    return recipe_from_data({"extends": choice.extends} | choice.changes, "the choice")


def described(*gpus, ram=32, **wanted):
    target = Hardware([str(gpu) for gpu in gpus], str(ram), **wanted)
    return choose(target.host(None), MODELS, target.preferences())


def complaints(recipe, host):
    found = [*lint(recipe), *image_findings(recipe, host, None), *memory_findings(recipe, host, ask_hub=False)]
    return [finding.cause for finding in found if finding.severity != "info" or finding.code == "not-sized"]


def holding(host, used):
    return replace(host, gpus=(replace(host.gpus[0], memory_used=used), *host.gpus[1:]))


def assert_sound(card, ram):
    choice = described(card, ram=ram)
    if card == "GB10" and not choice.options:  # its pool is the RAM, and none is sold with so little
        assert "No model for this GPU fits" in choice.reasons[0]
    else:
        assert (recipe_of(choice).uses_gpu, complaints(recipe_of(choice), machine(card, ram=ram))) == (True, [])


@pytest.mark.parametrize(("card", "ram"), list(zip(CARDS[::12], [16, 32, 64] * len(CARDS), strict=False)))
def test_a_sample_of_the_cards_gets_a_recipe_that_fits_without_a_warning(card, ram):
    assert_sound(card, ram)


def test_shared_memory_is_not_filled_to_the_brim():
    choice = described("strix-halo", ram=32, aim="chat")
    assert complaints(recipe_of(choice), machine("strix-halo", ram=32)) == []


@pytest.mark.optin
@pytest.mark.parametrize("ram", [16, 32, 64])
@pytest.mark.parametrize("card", CARDS)
def test_every_card_gets_a_recipe_that_fits_without_a_warning(card, ram):
    assert_sound(card, ram)


@pytest.mark.parametrize(
    ("gpus", "ram", "aim", "extends"),
    [
        ((8,), 8, None, "qwen35-9b-8gb"),
        ((4,), 8, None, "qwen35-4b-6gb"),
        ((12,), 32, None, "qwen36-35b-12gb"),
        (("rtx3090",), 32, None, "qwen38-27b-24gb"),
        (("rtx3090",), 32, "throughput", "qwen36-35b-24gb"),
        (("rtx5060ti", "rtx5060ti"), 32, None, "qwen38-27b-dual"),
        (("gb10",), 128, None, "gb10-nvfp4"),
        (("a100", "a100"), 128, None, "datacenter-80gb"),
        ((1,), 8, None, "cpu-demo"),
        (("none",), 8, None, "cpu-demo"),
    ],
    ids=str,
)
def test_the_choice_and_every_runner_up_fit(gpus, ram, aim, extends):
    choice = described(*gpus, ram=ram, aim=aim)
    assert choice.extends == extends
    for option in choice.options or [choice]:
        assert complaints(recipe_of(option), machine(*gpus, ram=ram)) == []


def test_a_described_card_leaves_room_for_a_desktop():
    with_desktop = holding(machine("rtx5070ti", ram=32), round(1.8 * GIB))
    choice = described("rtx5070ti")
    assert complaints(recipe_of(choice), with_desktop) == []
    assert choice.changes == choose(with_desktop, MODELS).changes
    assert not plan(recipe_of(described("rtx5070ti", desktop=False)), with_desktop).fits


def test_a_server_card_is_not_taken_to_drive_a_desktop():
    assert (Hardware(["l4"]).preferences().desktop, Hardware(["rtx4090"]).preferences().desktop) == (False, True)


def test_a_desktop_keeps_a_core():
    alone = replace(machine("rtx4070", ram=32), cores=6, threads=12)
    threads = [recipe_of(choose(host, MODELS)).threads for host in (alone, holding(alone, 900 * MIB))]
    assert threads == [12, 10]


def test_the_aim_decides_context_drafting_and_slots():
    coding, chat, throughput = (recipe_of(described("rtx5090", aim=aim)) for aim in AIMS)
    assert (coding.context, coding.sampling, coding.speculative_tokens) == (131072, "coding", 4)
    assert (chat.context, chat.sampling) == (32768, "chat")
    assert (throughput.parallel, throughput.speculative_tokens) == (4, 0)
    assert not codes(lint(throughput), "warning")


def test_a_slow_second_card_is_left_out():
    assert recipe_of(described("rtx5090", "gtx1080ti")).container.gpus == "0"


def test_an_old_driver_gets_an_image_built_for_it():
    assert recipe_of(choose(replace(machine("a100"), driver="535.104.05"), MODELS)).build == "llamacpp"


def test_a_busy_spark_gets_a_smaller_share():
    host = replace(machine("gb10", ram=128), ram_available=60 * GIB)
    recipe = recipe_of(choose(host, MODELS, Preferences()))
    assert recipe.memory_share < 0.5
    assert plan(recipe, host).fits


@pytest.mark.parametrize(
    ("host", "reason"),
    [(Host(gpu_problem="nvidia-smi crashed"), "crashed"), (Host(gpus=(Gpu(0, "Orin (nvgpu)"),)), "Orin")],
)
def test_the_demo_is_chosen_with_the_true_reason(host, reason):
    choice = choose(host, MODELS)
    assert (choice.extends, reason in choice.reasons[0]) == ("cpu-demo", True)


def test_fit_without_a_recipe_sizes_what_init_picks_and_shows_the_runners_up(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = cli("fit", "--gpu", "24", "--for", "chat", "--json")
    picked = json.loads(cli("init", "--gpu", "24", "--for", "CHAT", "--json").stdout)
    assert (fit.returncode, json.loads(fit.stdout)["recipe"]) == (0, picked["extends"])
    assert picked["options"][0]["changes"] == picked["changes"]
    assert len({option["model"] for option in picked["options"]}) == 3
    for words in ("Quality", "Context", "Tokens/s", "Download", "published scores", "Qwen3.6-35B-A3B"):
        assert words in fit.stderr


def test_an_aim_is_refused_for_a_finished_recipe(cli):
    result = cli("fit", "dense-27b", "--gpu", "24", "--for", "chat")
    assert (result.returncode, "finished recipe" in result.stderr) == (2, True)
