"""What `init` picks."""

import json
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qwenstack.engines import lint
from qwenstack.engines.hazards import hazards_of
from qwenstack.engines.preferences import Preferences
from qwenstack.facts.aims import AIMS
from qwenstack.facts.cards import all_cards
from qwenstack.facts.host import GIB, MIB, Gpu, Host
from qwenstack.hub.lookup import Models
from qwenstack.loading import load_recipe, recipe_from_data
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.preflight import image_findings, memory_findings
from qwenstack.sizing.choose import choose
from tests.hub.fixtures import cli
from tests.sizing.planning import codes, machine, plan

__all__ = ["cli"]

MODELS = Models(ask_hub=False)
CARDS = [card.name for card in all_cards()]
NVIDIA = [card.name for card in all_cards() if card.maker == "nvidia" and not card.as_gpu().shares_ram]


def recipe_of(choice):
    return recipe_from_data({"extends": choice.extends} | choice.changes, "the choice")


@cache
def described(*gpus, ram=32, **wanted):
    target = Hardware([str(gpu) for gpu in gpus], str(ram), **wanted)
    return choose(target.host(None), MODELS, target.preferences())


def complaints(recipe, host):
    found = [*lint(recipe), *image_findings(recipe, host, None), *memory_findings(recipe, host, ask_hub=False)]
    return [finding.cause for finding in found if finding.severity != "info" or finding.code == "not-sized"]


def holding(host, used):
    return replace(host, gpus=(replace(host.gpus[0], memory_used=used), *host.gpus[1:]))


def assert_sound(card, ram, aim=None):
    choice, host = described(card, ram=ram, aim=aim), machine(card, ram=ram)
    if card == "GB10" and not choice.options:  # its pool is the RAM, and none is sold with so little
        assert "No model for this GPU fits" in choice.reasons[0]
        return
    recipe = recipe_of(choice)
    assert (recipe.uses_gpu, complaints(recipe, host), hazards_of(recipe, host.gpus)) == (True, [], [])
    assert [found.cause for found in lint(recipe) if found.severity != "info"] == []


def assert_not_worse(smaller, larger, aim=None):
    """A weaker model is right only where the stronger one fell short of what the aim needs."""
    before, after = (described(*gpus, ram=ram, aim=aim).options[0] for gpus, ram in (smaller, larger))
    old, new, needs = before.candidate, after.candidate, AIMS[aim or "coding"]
    if after.entry is not before.entry:
        fell_short = old.context < needs.needed_context or old.usual_speed < needs.needed_speed
        assert after.score.value > before.score.value or (fell_short and after.merit > before.merit), (smaller, larger)
    else:
        gains = [old.loss - new.loss, new.context - old.context, new.usual_speed - 0.98 * old.usual_speed]
        assert max(gains) > 0, (smaller, larger)


@pytest.mark.parametrize(("card", "ram"), list(zip(CARDS[::16], [16, 32, 64, 128] * len(CARDS), strict=False)))
def test_a_sample_of_the_cards_gets_a_recipe_that_fits_without_a_warning(card, ram):
    assert_sound(card, ram)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.sampled_from(NVIDIA), st.sampled_from(NVIDIA), st.sampled_from([16, 32, 64]), st.sampled_from(["chat", None]))
def test_more_hardware_never_gives_a_worse_pick(card, other, ram, aim):
    assert_not_worse(((card,), ram), ((card,), 2 * ram), aim)
    assert_not_worse(((card,), ram), ((card, other), ram), aim)


def test_a_card_is_never_worse_than_none():
    assert_not_worse((("none",), 16), (("gtx1650",), 16))


def test_shared_memory_is_not_filled_to_the_brim():
    choice = described("strix-halo", ram=32, aim="chat")
    assert complaints(recipe_of(choice), machine("strix-halo", ram=32)) == []


@pytest.mark.optin
@pytest.mark.parametrize("card", CARDS)
def test_every_card_gets_a_recipe_that_fits_without_a_warning_and_gains_from_more_ram(card):
    for ram in (16, 32, 64, 128):
        assert_sound(card, ram)
    for ram in (64,) if card == "GB10" else (16, 32, 64):
        assert_not_worse(((card,), ram), ((card,), 2 * ram))


@pytest.mark.parametrize(
    ("gpus", "ram", "aim", "model", "bits", "context"),
    [
        (("rtx5070ti",), 32, None, "Qwen3.8-27B", 3, 65536),
        (("rtx5070ti",), 128, None, "Qwen3.8-27B", 3, 65536),
        (("rtx5070ti",), 32, "chat", "Qwen3.8-27B", 3, 32768),
        (("gb10",), 128, None, "Qwen3.8-Flash-Next", 5, 262144),
        (("rtx3090",) * 2, 64, None, "Qwen3.8-27B", 8, 262144),
        (("rtx3090",) * 4, 64, None, "Qwen3.8-Flash-Next", 5, 131072),
        (("rtx2060",), 32, None, "Qwen3.6-35B-A3B", 4, 65536),
        (("rtx2060",), 8, None, "Qwen3.5-4B", 3, 65536),
        (("none",), 64, None, "Qwen3.6-35B-A3B", 4, 32768),
    ],
    ids=str,
)
def test_the_choice_is_at_least_this_good_and_every_row_fits(gpus, ram, aim, model, bits, context):
    choice = described(*gpus, ram=ram, aim=aim)
    found = choice.options[0].candidate
    assert (choice.options[0].entry.title, found.model.bits >= bits, found.context >= context) == (model, True, True)
    assert any(line.startswith("1 *") for line in choice.lines())
    for option in choice.options:
        assert complaints(recipe_of(option), machine(*gpus, ram=ram)) == []


def test_a_licence_that_is_not_apache_and_thin_evidence_are_said():
    spark, small = ("\n".join(described(card, ram=ram).lines()) for card, ram in (("gb10", 128), ("rtx2060", 8)))
    assert ("qwen-community-1.0" in spark, "111.3 GB" in spark, "86.1" in spark) == (True, True, True)
    assert ("licence" in small, "Qwen3.5-4B is thin evidence" in small) == (False, True)


@pytest.mark.parametrize(
    ("gpus", "graphs_are_off"), [(("rtx5070ti",), True), (("rtx4080",), False), (("rtx5070ti",) * 2, True)], ids=str
)
def test_no_pick_uses_a_mode_that_is_reported_to_hang_its_cards(gpus, graphs_are_off):
    recipe = recipe_of(described(*gpus))
    assert ("GGML_CUDA_DISABLE_GRAPHS" in recipe.env, recipe.flags.get("split-mode")) == (graphs_are_off, None)


def test_a_described_card_leaves_room_for_a_desktop():
    with_desktop = holding(machine("rtx5070ti", ram=32), round(1.8 * GIB))
    choice = described("rtx5070ti")
    assert complaints(recipe_of(choice), with_desktop) == []
    assert choice.changes == choose(with_desktop, MODELS).changes
    assert not plan(recipe_of(described("rtx5070ti", desktop=False)), with_desktop).fits


def test_a_server_card_is_not_taken_to_drive_a_desktop():
    assert (Hardware(["l4"]).preferences().desktop, Hardware(["rtx4090"]).preferences().desktop) == (False, True)


def test_a_desktop_keeps_a_core():
    alone = replace(machine("rtx3070", ram=32), cores=6, threads=12)
    threads = [recipe_of(choose(host, MODELS)).threads for host in (alone, holding(alone, 900 * MIB))]
    assert threads == [12, 10]


def test_the_aim_decides_drafting_sampling_and_slots():
    coding, chat, throughput = (recipe_of(described("rtx4080", aim=aim)) for aim in AIMS)
    assert (coding.sampling, chat.sampling, coding.context > chat.context) == ("coding", "chat", True)
    assert (throughput.parallel > 1, throughput.speculative_tokens) == (True, 0)
    assert not codes(lint(throughput), "warning")


@pytest.mark.parametrize("gpus", [("rtx4090",), ("rtx3090", "rtx3090"), ("h100",)], ids=str)
def test_many_requests_get_vllm_with_4_bit_weights_and_the_highest_total(gpus):
    choice = described(*gpus, aim="throughput")
    recipe, same_model = recipe_of(choice), choice.options[:2]
    assert (recipe.engine, recipe.model, recipe.parallel) == ("vllm", "RedHatAI/Qwen3.8-27B-INT4", 16)
    assert same_model[0].candidate.speed.total.value > 1.5 * same_model[1].candidate.speed.total.value
    assert complaints(recipe, machine(*gpus, ram=32)) == []


def test_a_count_of_streams_asks_for_throughput():
    assert recipe_of(described("rtx5090", streams=8)).parallel == 8


def test_a_slow_second_card_is_left_out():
    assert recipe_of(described("rtx5090", "gtx1080ti")).container.gpus == "0"


def test_an_old_driver_gets_an_image_built_for_it():
    assert recipe_of(choose(replace(machine("a100"), driver="535.104.05"), MODELS)).build == "llamacpp"


def test_a_busy_spark_gets_a_smaller_model():
    host = replace(machine("gb10", ram=128), ram_available=60 * GIB)
    recipe = recipe_of(choose(host, MODELS, Preferences()))
    assert (recipe.served_name, complaints(recipe, host)) == ("qwen3.8-27b", [])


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
    assert (fit.returncode, f"Picked {picked['extends']}." in fit.stderr) == (0, True)
    assert picked["options"][0]["changes"] == picked["changes"]
    assert len({option["model"] for option in picked["options"]}) == 3
    for words in ("Score", "Context", "Tokens/s", "Download", "Artificial Analysis", "Qwen3.6-35B-A3B"):
        assert words in fit.stderr


def test_another_row_takes_the_place_of_the_first_at_the_same_address(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init", "--gpu", "24").returncode == 0
    file = tmp_path / "qwenstack.yml"
    file.write_text(file.read_text().replace("port: 8080", "port: 9001"))
    assert cli("init", "--gpu", "24", "--pick", "3", "--force").returncode == 0
    recipe = load_recipe(file)
    assert (recipe.name, recipe.port, recipe.served_names) == ("qwen", 9001, ["qwen3.6-35b-a3b", "qwen3.8-27b"])
    refused = cli("init", "--gpu", "24", "--pick", "9", "--force")
    assert (refused.returncode, "no row 9" in refused.stderr, load_recipe(file)) == (2, True, recipe)


def test_an_aim_is_refused_for_a_finished_recipe(cli):
    result = cli("fit", "dense-27b", "--gpu", "24", "--for", "chat")
    assert (result.returncode, "finished recipe" in result.stderr) == (2, True)
