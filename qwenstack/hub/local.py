"""Models that are files on this machine."""

import os
from pathlib import Path

from qwenstack.engines.weights import gguf_models, listed, loads_gguf, model_file
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe, is_local_path


def path_of(location: str) -> Path:
    return Path(os.path.expanduser(location))  # noqa: PTH111 - Path.expanduser raises for an unknown ~user


def resolve_local(recipe: Recipe) -> Recipe:
    """A folder stands for the one GGUF model in it, or for the one that `model_file` picks."""
    if recipe.more_models:
        first, *others = map(resolve_local, members(recipe))
        entries = {
            name: own | {"model": found.model, "model_file": None} if found != before else own
            for (name, own), before, found in zip(recipe.more_models.items(), members(recipe)[1:], others, strict=True)
        }
        return first.model_copy(update={"more_models": entries, "loaded_models": recipe.loaded_models})
    if not loads_gguf(recipe) or not recipe.model_is_local or not os.access(path_of(recipe.model), os.R_OK):
        return recipe
    folder = path_of(recipe.model)
    if not folder.is_dir():
        return recipe
    models = gguf_models(path.name for path in folder.iterdir() if not path.name.startswith(".") and path.is_file())
    if recipe.model_file:
        models = [model_file(recipe, models)]
    if len(models) == 1:
        return recipe.model_copy(update={"model": f"{recipe.model.rstrip('/')}/{models[0]}", "model_file": None})
    raise InputError(
        f"{recipe.model} holds {len(models) or 'no'} GGUF models.",
        f"Name the file: --set model={recipe.model.rstrip('/')}/NAME.gguf",
        evidence=listed(models),
        code="model-path-wrong",
    )


def missing_files(recipe: Recipe) -> list[str]:
    """The local model's files, and a local projector or drafter, that are not on this machine."""
    wanted = [recipe.projector] if recipe.projector and is_local_path(recipe.projector) else []
    if recipe.model_is_local:
        wanted = [*split_parts(recipe.model), *wanted]
    if drafter := drafter_of(recipe):
        wanted += missing_files(drafter)
    return [location for location in wanted if not os.access(path_of(location), os.F_OK)]
