"""`build turboquant`, and what the image then does on the GPU."""

import json
import re

import pytest

from qwenstack import load_recipe
from tests.gpu import card
from tests.gpu.images import BUILD_SECONDS, built
from tests.gpu.recipes import fills_its_context_within_fit
from tests.gpu.shapes import store_shape

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(BUILD_SECONDS)]

ONE_CARD = "tensor_split=null"


@pytest.fixture
def fork_image():
    return built("turboquant")


def test_the_fork_is_built_for_this_card(run, fork_image, figures):
    done = run("verify", fork_image, "--recipe", "turboquant", "--json")
    found = json.loads(done.stdout)
    figures(**found)
    assert found["findings"] == [] and found["version"].startswith("turboquant")
    assert {"turbo2", "turbo3", "turbo4"} <= set(found["cache_types"]["v"])
    assert int(card.query("compute_cap").replace(".", "")) in found["architectures"]


@pytest.mark.parametrize(("keys", "values", "is_on_cpu"), [("q8_0", "turbo3", True), ("turbo4", "turbo4", False)])
def test_a_real_model_answers_through_the_turbo_cache(
    run, stack, fork_image, small_model, figures, keys, values, is_on_cpu
):
    """The small model's heads are padded in a turbo cache. With that in V alone, the GPU cannot attend."""
    caches = f"cache_type_k={keys}", f"cache_type_v={values}"
    stack.up("turboquant", f"model={small_model}", "context=8192", ONE_CARD, *caches)
    checked = run("check", stack.name, "--only", "chat,stream")
    splits = int(re.findall(r"graph splits = (\d+)", stack.log())[-1])
    figures(graph_splits=splits)
    assert checked.returncode == 0, checked.stdout
    assert re.search(rf"V \({values}\)", stack.log())
    assert (splits > 10) == ("attention would run on the CPU" in stack.said) == is_on_cpu


def test_the_recipe_on_one_card_as_large_as_its_two(stack, cut_card_to, fork_image, figures):
    recipe = load_recipe("turboquant")
    cut_card_to(round(sum(recipe.tensor_split)))
    store_shape(recipe)
    fills_its_context_within_fit(stack, figures, recipe.name, ONE_CARD)
