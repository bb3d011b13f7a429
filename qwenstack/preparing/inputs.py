"""The files on this machine that a recipe is made from, which a command's output must not replace."""

import os
from pathlib import Path

from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.hub.local import path_of
from qwenstack.preparing.remembered import stack_meant_by
from qwenstack.recipe.layers import recipe_files
from qwenstack.recipe.members import with_companions
from qwenstack.recipe.schema import Recipe, is_local_path
from qwenstack.state.pins import lock_path


def input_files(source: str, recipe: Recipe) -> list[Path]:
    files = [Path("/dev/stdin")] if source == "-" else [] if stack_meant_by(source) else recipe_files(source)
    models = with_companions(recipe)
    named = [name for model in models for name in [*split_parts(model.model), model.projector, model.chat_template]]
    named.append(recipe.compose_override)
    mounted = [path_of(mount.source) for mount in recipe.container.mounts]
    return [
        *files,
        *map(lock_path, files),
        *(path for model in models if model.model_is_local for path in _model_files(path_of(model.model))),
        *(path for name in named if name and is_local_path(name) and os.path.isfile(path := path_of(name))),  # noqa: PTH113
        *filter(os.path.isfile, mounted),
    ]


def _model_files(folder: Path) -> list[Path]:
    """Not all that the folder holds: a Compose file or a report may well be kept beside the weights."""
    kinds = ("*.gguf", "*.safetensors*", "*.bin", "*config.json", "*.jinja", "tokenizer*", "vocab.json", "merges.txt")
    return [path for kind in kinds for path in folder.glob(kind)]
