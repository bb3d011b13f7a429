"""The recipes for today's models are safe as they stand."""

import pytest

from qwenstack.engines import engine_for, lint
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import builtin_names

CURRENT = [name for name in builtin_names() if name.startswith(("qwen38-27b-", "qwen36-35b-"))]


@pytest.mark.parametrize("name", CURRENT)
def test_it_has_no_finding(name):
    assert not lint(load_recipe(name))


def test_the_spark_drafts_as_in_vllms_recipe_but_without_prefix_caching():
    recipe = load_recipe("qwen36-35b-spark")
    command = " ".join(engine_for(recipe).launch(recipe).argv)
    assert '{"method":"mtp","moe_backend":"triton","num_speculative_tokens":3}' in command.replace(" ", "")
    assert "--no-enable-prefix-caching" in command
