"""A drafter is sized and counted in the speed, and a pick drafts where that pays."""

import pytest

from qwenstack.engines.plan import situation_of
from qwenstack.engines.preferences import Preferences
from qwenstack.engines.speed import speed_of
from qwenstack.facts.aims import aim_named
from qwenstack.hub.lookup import Models
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.drafting import drafts_of
from qwenstack.sizing.choose import choose
from tests.sizing.planning import builtin, machine

DFLASH = "incoai/Qwen3.8-27B-DFlash2"


@pytest.mark.parametrize(
    ("name", "card", "drafter", "size"),
    [("qwen38-27b-24gb", "rtx5090", f"{DFLASH}-GGUF:Q4_K_M", 1.1e9), ("qwen38-27b-spark", "gb10", DFLASH, 3.85e9)],
)
def test_a_drafter_adds_its_weights_and_speed(name, card, drafter, size):
    recipes = builtin(name, drafting="none"), builtin(name, drafter=drafter)
    plain, drafted = (situation_of(recipe, machine(card, ram=128), Models(ask_hub=False)) for recipe in recipes)
    added = drafted.plan.devices[0].usage.weights - plain.plan.devices[0].usage.weights
    assert added == pytest.approx(size, rel=0.01)
    assert speed_of(drafted).decode_tps > 1.2 * speed_of(plain).decode_tps


@pytest.mark.parametrize(
    ("card", "aim", "methods", "depth"),
    [("rtx3090", "coding", "mtp ngram", 2), ("rtx3090", "chat", "mtp", 2), ("rtx5090", "coding", "mtp ngram", 7)],
)
def test_a_pick_drafts_ngrams_for_coding_and_deeper_on_a_fast_card(card, aim, methods, depth):
    choice = choose(machine(card), Models(ask_hub=False), Preferences(aim_named(aim), desktop=False))
    drafts = drafts_of(recipe_from_data({"extends": choice.extends} | choice.changes, "pick"))
    assert (drafts.methods, drafts.depth) == (methods.split(), depth)
