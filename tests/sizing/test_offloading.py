"""Weights in RAM are placed in one way, whoever asks."""

from dataclasses import replace

import pytest

from qwenstack.engines import engine_for
from qwenstack.engines.plan import gpu_findings, situation_of
from qwenstack.engines.preferences import Preferences
from qwenstack.hub.lookup import Models
from qwenstack.loading import load_recipe, with_changes
from tests.sizing.planning import UPSTREAM, bare, builtin, ladder, machine

FOR_PROMPTS = ("load_mode", "ubatch", "batch", "draft_tokens")
CARD = machine("rtx5070ti", ram=64)


def now_of(recipe, host=CARD):
    return situation_of(recipe, host, Models(ask_hub=False))


def for_prompts(recipe):
    return {name: getattr(now_of(recipe).settings, name) for name in FOR_PROMPTS}


def sized(recipe, host=CARD, preferences=Preferences()):  # noqa: B008 - it is frozen
    return with_changes(recipe, engine_for(recipe).sizing.sized(now_of(recipe, host), preferences).changes)


@pytest.mark.parametrize("gib", [12, 16])
def test_a_bare_model_and_an_adapted_recipe_are_placed_like_the_built_in_one(shapes, gib):
    card = machine(gib)
    placed = sized(bare(shapes["moe"], "-c 131072 -np 1 -ctk q8_0 -ctv q8_0", UPSTREAM), card)
    too_large = builtin("qwen36-35b-32gb", context=131072)
    adapted = with_changes(too_large, ladder(too_large, card)[0].changes)
    assert placed.cpu_experts and adapted.cpu_experts
    assert for_prompts(placed) == for_prompts(adapted) == for_prompts(load_recipe(f"qwen36-35b-{gib}gb"))
    assert adapted.cpu_experts == sized(with_changes(too_large, {"speculative_tokens": 0}), card).cpu_experts


@pytest.mark.parametrize(("model", "tokens"), [("moe", 2048), ("dense", 512)])
def test_experts_that_are_all_on_the_card_get_a_large_pass_where_it_fits(shapes, model, tokens):
    assert sized(bare(shapes[model], "-c 32768 -np 1", UPSTREAM), machine(32)).ubatch_size == tokens


def test_experts_that_the_user_places_get_the_same_companions(shapes):
    recipe = bare(shapes["moe"], "-c 32768 -np 1 -ncmoe 30", UPSTREAM)
    placed = sized(recipe, preferences=Preferences(held=frozenset({"cpu_experts"})))
    assert (placed.cpu_experts, for_prompts(placed)) == (30, for_prompts(load_recipe("qwen36-35b-16gb")))


def test_whole_layers_in_ram_are_not_mapped_either(shapes):
    placed = sized(bare(shapes["dense"], "-c 32768 -np 1", UPSTREAM), preferences=Preferences(at_any_speed=True))
    assert (placed.gpu_layers < 64, placed.load_mode) == (True, "none")


def test_drafting_is_given_up_before_experts_move():
    recipe = load_recipe("qwen36-35b-24gb")
    short = now_of(recipe, machine(24)).plan.devices[0].spare + 1
    host = machine(24)
    host = replace(host, gpus=(replace(host.gpus[0], memory_used=short),))
    assert ladder(recipe, host)[0].changes == {"speculative_tokens": 0}


@pytest.mark.parametrize(
    ("changes", "tried"), [({}, ["mmap"]), ({"load_mode": None}, ["none"]), ({"cpu_experts": None}, [])]
)
def test_tune_tries_the_other_load_mode_where_weights_lie_in_ram(changes, tried):
    situation = now_of(builtin("qwen36-35b-16gb", **changes), machine(48))
    knobs = engine_for(situation.recipe).tuning.knobs(situation, "prefill", lambda point: True)
    assert [knob.first_try for knob in knobs if knob.name == "load_mode"] == tried


def test_a_missing_gpu_is_not_mistaken_for_a_count():
    (missing,) = gpu_findings(builtin("dense-27b", container={"gpus": "1"}), CARD)
    assert "has GPU 0 (RTX 5070 Ti)" in missing.cause
