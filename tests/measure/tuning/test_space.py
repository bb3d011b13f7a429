"""The usual knobs and the pruning, on the built-in recipes and the real planner."""

import pytest

from qwenstack.errors import InputError
from qwenstack.facts.cards import described_host
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.hub.lookup import Models
from qwenstack.loading import load_recipe
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.guess import best_guess
from qwenstack.measure.tuning.knobs import is_as_exact, parse_knob, recipe_at, validate_knobs, value_in
from qwenstack.measure.tuning.pruning import memory_objection, new_risk
from qwenstack.measure.tuning.space import search_space
from tests.sizing.planning import plan


def cards(*sizes):
    gpus = tuple(Gpu(index, "card", size * GIB, 0, 86) for index, size in enumerate(sizes))
    return Host(gpus, cores=12, threads=24, ram_total=64 * GIB, ram_available=60 * GIB)


GB10 = Host((Gpu(0, "NVIDIA GB10", capability=121),), cores=20, ram_total=121 * GIB, ram_available=117 * GIB)
MODELS = Models(ask_hub=False)


def space(name, host, goal="decode", asked=()):
    return {k.name: k for k in search_space(load_recipe(name), Goal(goal), [*map(parse_knob, asked)], host, MODELS)}


@pytest.mark.parametrize(
    ("name", "host", "goal", "knobs"),
    [
        ("desktop-16gb", cards(16), "decode", "load_mode cpu_experts flags.moe-cache-mib threads ubatch_size cache"),
        ("turboquant", cards(12, 16), "throughput", "parallel tensor_split threads ubatch_size batch_size cache"),
        (
            "qwen38-27b-dual",
            cards(16, 16),
            "decode",
            "speculative_tokens flags.split-mode tensor_split threads ubatch_size cache",
        ),
        (
            "qwen36-35b-16gb",
            cards(16),
            "decode",
            "speculative_tokens env.GGML_CUDA_DISABLE_GRAPHS load_mode cpu_experts flags.moe-cache-mib threads "
            "ubatch_size cache",
        ),
        ("gb10-fp8", GB10, "decode", "speculative_tokens batch_size kv_cache_type"),
        ("gb10-nvfp4", GB10, "throughput", "parallel speculative_tokens batch_size kv_cache_type"),
        ("cpu-demo", cards(), "prefill", "threads ubatch_size batch_size cache flash_attention"),
    ],
)
def test_the_usual_knobs_and_every_value_makes_a_recipe(name, host, goal, knobs):
    found, recipe = space(name, host, goal), load_recipe(name)
    assert list(found) == knobs.split()
    for knob in found.values():
        assert value_in(recipe, knob.name) in knob.values
        for value in knob.values:
            assert value_in(recipe_at(recipe, {knob.name: value}), knob.name) == value


def test_the_first_try_for_experts_is_the_fewest_that_fit():
    recipe, fewest = load_recipe("desktop-16gb"), int(space("desktop-16gb", cards(16))["cpu_experts"].first_try)
    objections = [
        memory_objection(recipe_at(recipe, {"cpu_experts": str(n)}), cards(16), MODELS) for n in (fewest - 1, fewest)
    ]
    assert objections[0].startswith("It does not fit")
    assert objections[1] == ""


def guess(name, host, *settings):
    recipe = load_recipe(name, settings)
    return best_guess(recipe, search_space(recipe, Goal("decode"), [], host, MODELS), host, MODELS)


def test_the_guess_for_two_cards_drafts_and_splits_tensors():
    point = guess("qwen38-27b-24gb", described_host(["rtx3090"] * 2, "64"), "speculative_tokens=0")
    assert (point["flags.split-mode"], point["cache"]) == ("tensor", "q8_0/q8_0")
    assert int(point["speculative_tokens"]) >= 2


def test_the_guess_keeps_to_what_fits_and_adds_no_risk():
    full = ["speculative_tokens=0", "context=220k"]
    assert guess("qwen38-27b-24gb", described_host(["rtx3090"], "64"), *full) is None
    assert guess("gb10-nvfp4", GB10) is None


def test_turbo_caches_are_offered_only_on_the_fork():
    assert "q8_0/turbo4" in space("turboquant", cards(12, 16))["cache"].values
    assert "q8_0/turbo4" not in space("desktop-16gb", cards(16))["cache"].values


def test_on_gb10_what_fits_narrowly_or_cannot_be_sized_is_not_tried():
    def objection(*settings):
        return memory_objection(load_recipe("gb10-fp8", settings), GB10, MODELS)

    assert objection() == ""
    assert plan(load_recipe("gb10-fp8", ["memory_share=0.8"]), GB10).fits
    assert "too near the limit" in objection("memory_share=0.8")
    assert "freeze" in objection("batch_size=65536")
    assert "cannot be estimated" in objection("model=nobody/unknown")


def test_a_candidate_may_keep_the_recipes_risks_but_add_none():
    risky, safe = load_recipe("gb10-awq", ["flags.tool-call-parser=hermes"]), load_recipe("gb10-nvfp4")
    assert new_risk(risky, recipe_at(risky, {"speculative_tokens": "3"})) == ""
    assert "prefix cach" in new_risk(safe, recipe_at(safe, {"speculative_tokens": "3"})).lower()


def test_a_knob_brings_along_what_it_needs():
    recipe = recipe_at(load_recipe("cpu-demo"), {"parallel": "4", "ubatch_size": "4096", "cache": "f16/f16"})
    assert (recipe.flags["kv-unified"], recipe.batch_size, recipe.cache_type_k) == (True, 4096, None)


def test_asked_knobs_replace_the_usual_and_gain_the_recipes_value():
    found = space("desktop-16gb", cards(16), asked=["cache=f16,q8_0", "Threads=16, 4,11", "ubatch-size=1k"])
    assert [(knob.values, knob.first_try) for knob in found.values()] == [
        (("4", "10", "11", "16"), "11"),
        (("1024", "2048"), None),
        (("f16/f16", "q8_0/q8_0"), "f16/f16"),
    ]


@pytest.mark.parametrize(
    "asked", [["threads"], ["threads=,"], ["port=1,2"], ["thread=1"], ["threads=x"], ["threads=1"] * 2]
)
def test_a_bad_knob_is_refused(asked):
    with pytest.raises(InputError):
        validate_knobs(load_recipe("cpu-demo"), [parse_knob(text) for text in asked])


@pytest.mark.parametrize(
    ("knob", "value", "needs_proof"),
    [
        ("cache", "q4_0/q4_0", True),
        ("kv_cache_type", "fp8", True),
        ("cache", "f16/f16", False),
        ("threads", "4", False),
    ],
)
def test_a_less_exact_cache_must_prove_its_recall(knob, value, needs_proof):
    assert is_as_exact({knob: value}, {knob: "q8_0/q8_0"}) != needs_proof


@pytest.mark.parametrize(
    ("name", "host", "methods"), [("qwen38-27b-24gb", cards(24), "mtp+ngram mtp"), ("gb10-awq", GB10, "ngram mtp")]
)
def test_a_rewrite_searches_methods_and_depths_up_to_eight(name, host, methods):
    found = space(name, host, "rewrite")
    assert (found["drafting"].values, found["speculative_tokens"].values[-1]) == (tuple(methods.split()), "8")
    deepest = recipe_at(load_recipe(name), {"drafting": found["drafting"].first_try, "speculative_tokens": "8"})
    assert ("ngram" in deepest.drafting, deepest.speculative_tokens) == (True, 8)
