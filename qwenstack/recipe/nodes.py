"""A cluster's recipe, as each of its machines runs it."""

from qwenstack.recipe.schema import Recipe


def is_worker(recipe: Recipe) -> bool:
    """Whether this is a node other than the first, which alone serves HTTP."""
    return bool(recipe.cluster and recipe.cluster.node)


def for_node(recipe: Recipe, node: int) -> Recipe:
    assert recipe.cluster
    return recipe.model_copy(update={"cluster": recipe.cluster.model_copy(update={"node": node})})
