"""Every llama.cpp recipe for one card, on a card of that size."""

import pytest

from qwenstack import load_recipe, prepare
from tests.gpu.card import card_size
from tests.gpu.images import BUILD_SECONDS, llama_image_for
from tests.gpu.recipes import fills_its_context_within_fit, single_card_recipes
from tests.gpu.shapes import store_shape

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(BUILD_SECONDS)]


@pytest.mark.parametrize("recipe", single_card_recipes("llamacpp"), ids=lambda recipe: recipe.name)
def test_recipe(stack, cut_card_to, figures, recipe):
    cut_card_to(card_size(recipe))
    store_shape(recipe)
    fills_its_context_within_fit(stack, figures, recipe.name, f"image={llama_image_for(recipe.image)}")


def test_a_bare_model_with_experts_in_ram_reads_prompts_as_fast_as_the_recipe(stack, cut_card_to, xdg_home, figures):
    """A mapped file or small passes would make it a third as fast."""
    recipe = load_recipe("qwen36-35b-16gb")
    cut_card_to(card_size(recipe))
    bare = xdg_home / "cache" / "huggingface" / "unknown.gguf"
    bare.hardlink_to(store_shape(recipe).resolve())
    assert stack.fit(bare)["engine"]["cpu_expert_layers"] > 0
    speeds = {}
    for label, source in {"recipe": recipe.name, "bare": str(bare)}.items():
        speeds[label] = round(stack.up(source, f"image={llama_image_for(prepare(source).image)}").prompt_speed())
        stack.down()
    figures(**speeds)
    assert speeds["bare"] >= 0.9 * speeds["recipe"]
