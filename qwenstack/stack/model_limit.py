"""How many of its models a stack may load at once."""

from collections.abc import Collection
from contextlib import suppress

from qwenstack.errors import QwenstackError
from qwenstack.hub.lookup import models_for
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Report
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import get_stack
from qwenstack.sizing.together import together
from qwenstack.stack.changes import differences
from qwenstack.state.stacks import load_record


def with_limit(recipe: Recipe, daemon: Daemon, report: Report, leaving: Collection[str] = ()) -> Recipe:
    """`loaded_models` as `fit` works it out, unless the recipe has its own."""
    if not recipe.more_models or recipe.loaded_models:
        return recipe
    host, limit = host_for(recipe.name, daemon, gpus=recipe.uses_gpu, leaving=leaving), 1
    with suppress(QwenstackError):
        limit = together(recipe, host, models_for(host, ask_hub=recipe.uses_gpu)).most
    # Free memory varies from one minute to the next, which is no reason to replace a stack that runs.
    stack, before = get_stack(daemon, recipe.name), load_record(daemon.key, recipe.name)
    if stack and stack.is_running and before and set(differences(before, recipe)) == {"loaded_models"}:
        limit = max(limit, before.loaded_models or 1)
    report(f"{limit} of the {len(recipe.more_models) + 1} models can be loaded at once; `qwenstack fit` says why.")
    return recipe.model_copy(update={"loaded_models": limit})
