"""Gives a recipe the task that its model states."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.engines.known_models import is_known
from qwenstack.engines.values import Fields
from qwenstack.engines.weights import loads_gguf
from qwenstack.errors import QwenstackError
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.facts.models.purpose import Purpose, purpose_of_checkpoint, purpose_of_gguf
from qwenstack.hub.cache import is_readable_file
from qwenstack.hub.on_disk import gguf_header
from qwenstack.hub.stored import path_here
from qwenstack.plain import parse_json
from qwenstack.recipe.merging import merge
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import read_text


def with_stated_task(recipe: Recipe) -> Recipe:
    """By the model's files, if they are on this machine."""
    changes = task_fields(recipe, ask_hub=False)
    return recipe.model_copy(update=merge({"flags": recipe.flags}, changes)) if changes else recipe


def task_fields(recipe: Recipe, *, ask_hub: bool) -> Fields:
    """What the recipe lacks to serve its model as the embedder or reranker that it is."""
    if recipe.task in ("chat", "rerank") or recipe.more_models or not recipe.hands_on("model") or is_known(recipe):
        return {}
    purpose = Purpose()
    with suppress(QwenstackError):  # whoever needs the model next says what is wrong with it
        purpose = _purpose(recipe, ask_hub)
    # A reranker that lost its classifier looks like an embedder. It stays a reranker, so that `check` finds it out.
    is_settled = recipe.task or recipe.served_task == "rerank"
    task = recipe.served_task if is_settled else purpose.task or recipe.served_task
    fields: Fields = {} if task == recipe.served_task else {"task": task}
    takes_pooling = engine_for(recipe).has("dialect") and "pooling" in engine_for(recipe).dialect.catalog.flags
    if task == "embed" and purpose.missing_pooling and takes_pooling and "pooling" not in recipe.flags:
        fields["flags"] = {"pooling": purpose.missing_pooling}
    return fields


def _purpose(recipe: Recipe, ask_hub: bool) -> Purpose:
    if (path := path_here(recipe)) is not None:
        if loads_gguf(recipe):
            return purpose_of_gguf(gguf_header(Path(split_parts(str(path))[0])))
        return purpose_of_checkpoint(lambda name: _json_in(path / name))
    if not ask_hub:
        return Purpose()
    from qwenstack.hub.on_hub import hub_purpose  # huggingface_hub takes longer to import than all the rest

    return hub_purpose(recipe)


def _json_in(file: Path) -> Any:
    return parse_json(read_text(file, MAX_CONFIG_BYTES)) if is_readable_file(file) else None
