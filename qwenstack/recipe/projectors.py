"""A vision projector that comes from another repository than its model."""

from qwenstack.recipe.drafting import DRAFTING_KEYS
from qwenstack.recipe.locations import hub_gguf
from qwenstack.recipe.schema import Recipe


def borrowed_projector(recipe: Recipe) -> Recipe | None:
    """As a recipe of its own, which is downloaded, pinned and sized like any model."""
    if recipe.vision is False or not (file := hub_gguf(recipe.projector or "")):
        return None
    unset = dict.fromkeys([*DRAFTING_KEYS, "vision", "projector", "more_models", "revision"])
    return recipe.model_copy(update=unset | file)
