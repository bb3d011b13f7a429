"""Which of a repository's files a recipe needs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from qwenstack.engines import all_engines, engine_for
from qwenstack.errors import InputError
from qwenstack.facts.models.entries import listed_projector
from qwenstack.facts.models.gguf_names import best_projector, is_gguf, split_parts
from qwenstack.recipe.locations import is_commit
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import Recipe, is_local_path

# llama.cpp's own rules for --hf-repo. Any other choice here would have it download a second model.
_DEFAULT_QUANTS = ("Q4_K_M", "Q8_0")
_USUAL_PROJECTOR = "mmproj-F16.gguf"
_COMPANION = re.compile(r"mmproj|imatrix|(?:mtp|dflash|eagle3|dspark)-")

WEIGHT_FORMATS = (".safetensors", ".bin", ".pt")
"""In the order in which vLLM prefers them."""
_NEVER_READ = (".gguf", ".onnx", ".pth", ".h5", ".msgpack", ".ot", ".tflite", ".md", ".pdf", ".png", ".jpg", ".gif")
# An embedder's pooling and last layers. Without them, vLLM pools in its own way and gives other vectors in silence.
_MODULE_FILE = re.compile(r"\d+_\w+/(config\.json|model\.safetensors|pytorch_model\.bin)")
_MOST_LISTED = 40


def loads_gguf(recipe: Recipe) -> bool:
    weights = engine_for(recipe).weights
    return weights == "gguf" or (
        weights == "any" and (bool(recipe.model_file) or recipe.model.lower().endswith("gguf"))
    )


def is_pinned(recipe: Recipe) -> bool:
    return is_commit(recipe.revision) and is_gguf(recipe.model_file or "")


def recipes_for(weights: str) -> str:
    """Such as "a llama.cpp recipe", for the engines that load this format."""
    return f"a {' or '.join(engine.title for engine in all_engines() if engine.weights == weights)} recipe"


def gguf_models(names: Iterable[str]) -> list[str]:
    """The models among these files. A split set counts once, by its first part; projectors and drafts do not count."""
    ggufs = (name for name in names if is_gguf(name))
    return sorted({split_parts(name)[0] for name in ggufs if not _COMPANION.search(PurePosixPath(name).name)})


def listed(names: Sequence[str]) -> str:
    more = [f"and {len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
    return "\n".join([*names[:_MOST_LISTED], *more])


def needed_files(recipe: Recipe, names: Sequence[str]) -> list[str]:
    """Of a GGUF model, the file to load comes first."""
    if not loads_gguf(recipe):
        return _checkpoint_files(recipe, names)
    if recipe.vision and not recipe.projector:
        if not (projector := best_projector(names)):
            raise InputError(
                f"`vision` needs one projector, an mmproj file, and {recipe.model} has none or several.",
                f"Name one with --set projector={listed_projector(recipe.model) or 'FILE'}, or --set vision=false.",
                evidence=listed([name for name in names if is_gguf(name)]),
                code="model-file-missing",
            )
        recipe = recipe.model_copy(update={"projector": projector})
    needed = gguf_files(recipe, model_file(recipe, gguf_models(names)))
    if absent := [name for name in needed if name not in names]:
        raise InputError(
            f"{recipe.model} has no file {absent[0]}.",
            "Set `model_file` and `projector` to files that it has.",
            evidence=listed([name for name in names if is_gguf(name)]),
            code="model-file-missing",
        )
    return needed


def gguf_files(recipe: Recipe, file: str) -> list[str]:
    projector = projector_of(recipe)
    if not projector or is_local_path(projector) or borrowed_projector(recipe):
        return split_parts(file)
    return [*split_parts(file), projector]


def projector_of(recipe: Recipe) -> str | None:
    """The projector's file. Until the repository has been listed, that of `vision` is taken to have the usual name."""
    return None if recipe.vision is False else recipe.projector or (_USUAL_PROJECTOR if recipe.vision else None)


def model_file(recipe: Recipe, models: Sequence[str]) -> str:
    wanted = recipe.model_file
    if wanted and is_gguf(wanted):
        return wanted
    if not models:
        raise InputError(
            f"{recipe.model} holds no GGUF model, which is what {engine_for(recipe).title} loads.",
            f"Name a GGUF repository in `model`, or serve this one with {recipes_for('safetensors')}.",
            code="model-file-missing",
        )
    for quant in [wanted] if wanted else _DEFAULT_QUANTS:
        for name in models:
            if re.search(rf"(?:^|[-./]){re.escape(quant)}[.-]", name, re.IGNORECASE):
                return name
    if not wanted:
        return models[0]
    raise InputError(
        f"{recipe.model} has no {wanted} quant.",
        "Choose one of its files with --set model_file=NAME.",
        evidence=listed(models),
        code="model-file-missing",
    )


def _checkpoint_files(recipe: Recipe, names: Sequence[str]) -> list[str]:
    """One set of weights, and everything small beside it: configuration, tokenizer, templates and model code."""
    top = [name for name in names if "/" not in name and not name.startswith(".")]
    if "model.safetensors.index.json" in top:  # Mistral's repositories hold the same weights twice
        top = [name for name in top if not name.startswith("consolidated")]
    for suffix in WEIGHT_FORMATS:
        if weights := [name for name in top if name.endswith(suffix)]:
            small = [name for name in top if not name.lower().endswith(WEIGHT_FORMATS + _NEVER_READ)]
            return [*small, *filter(_MODULE_FILE.fullmatch, names), *weights]
    raise InputError(
        f"{recipe.model} holds no weights that {engine_for(recipe).title} loads.",
        f"Name a repository with .safetensors files in `model`. For GGUF files, use {recipes_for('gguf')}.",
        code="model-file-missing",
    )
