"""The built-in recipes for one card, and what each must show there."""

from qwenstack import Recipe, load_recipe
from qwenstack.recipe.builtins import builtin_names
from tests.gpu import card


def single_card_recipes(engine: str) -> list[Recipe]:
    recipes = map(load_recipe, builtin_names())
    return [recipe for recipe in recipes if recipe.engine == engine and card.card_size(recipe)]


def fills_its_context_within_fit(stack, figures, name: str, *settings: str) -> None:
    """For llama.cpp, which keeps what it has once taken, so that the memory at the end is the peak."""
    promised, idle = stack.fit(name, *settings), card.mib_in_use()
    held = stack.up(name, *settings).fill(promised["context"])
    used, expected = card.mib_in_use() - idle, promised["gpu_bytes"] // card.MIB
    figures(ready_seconds=stack.seconds, tokens=held, used_mib=used, fit_mib=expected)
    assert held > 0.99 * promised["context"] and stack.container().attrs["RestartCount"] == 0
    assert 0.99 <= expected / used <= 1.05
