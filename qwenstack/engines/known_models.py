"""A recipe's model as its data file describes it, so that it is sized without the network."""

from dataclasses import dataclass, replace
from typing import Any

from qwenstack.engines.weights import gguf_models, loads_gguf, needed_files
from qwenstack.errors import InputError
from qwenstack.facts.models.entries import ModelEntry, QuantLoss, entry_of
from qwenstack.facts.models.from_config import checkpoint_of, spread, spread_with_drafts
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.facts.models.shape import Model
from qwenstack.recipe.schema import Recipe


@dataclass(frozen=True)
class Variant:
    """The same model in another quantisation."""

    name: str
    size: int
    changes: dict[str, Any]
    loss: QuantLoss | None = None


def known_model(recipe: Recipe) -> Model | None:
    if (entry := _entry_for(recipe)) is None:
        return None
    if not loads_gguf(recipe):
        whole, origin = entry.checkpoints[recipe.model], f"built-in sizes for {recipe.model}"
        return checkpoint_of(entry.shape, whole.bytes, origin, vision=entry.vision_bytes, table=whole.table)
    repository, shape = entry.gguf[recipe.model], entry.shape
    needed = needed_files(recipe, list(repository.files))
    name, projector = needed[0], needed[len(split_parts(needed[0])) :]
    first = repository.files[name]
    size = repository.size_of(name) - entry.gguf_header_bytes - (first.table or 0)
    return Model(
        shape if repository.drafts else replace(shape, draft_layers=0),
        spread_with_drafts(shape, size) if repository.drafts else spread(shape, size, first.experts),
        f"built-in sizes for {name}",
        sum(repository.files[file].bytes for file in projector),
        table_bytes=first.table or 0,
    )


def is_known(recipe: Recipe) -> bool:
    return _entry_for(recipe) is not None


def known_quants(repository: str) -> list[Variant]:
    """A GGUF repository's files, or a checkpoint as its own only quant."""
    entry = entry_of(repository)
    if entry and (whole := entry.checkpoints.get(repository)):
        return [Variant(repository, whole.bytes, {"model": repository}, whole.loss)]
    if not entry or not (listed := entry.gguf.get(repository)):
        return []
    return [
        Variant(name, listed.size_of(name), {"model": repository, "model_file": name}, listed.files[name].loss)
        for name in gguf_models(listed.files)
    ]


def repository_with_drafts(repository: str) -> str | None:
    """The same model's GGUFs that keep the multi-token prediction layer."""
    entry = entry_of(repository)
    return next((name for name, listed in entry.gguf.items() if listed.drafts), None) if entry else None


def smaller_variants(recipe: Recipe) -> list[Variant]:
    """Largest first."""
    if (entry := _entry_for(recipe)) is None:
        return []
    if loads_gguf(recipe):
        current = needed_files(recipe, list(entry.gguf[recipe.model].files))[0]
        variants = [replace(quant, changes={"model_file": quant.name}) for quant in known_quants(recipe.model)]
    else:
        current = recipe.model
        quants = (quant for name in entry.checkpoints for quant in known_quants(name))
        variants = [replace(quant, changes=quant.changes | {"quantization": "auto"}) for quant in quants]
    limit = next((variant.size for variant in variants if variant.name == current), 0)
    return sorted((variant for variant in variants if variant.size < limit), key=lambda variant: -variant.size)


def _entry_for(recipe: Recipe) -> ModelEntry | None:
    if recipe.model_is_local or (entry := entry_of(recipe.model)) is None:
        return None
    if not loads_gguf(recipe):
        return entry if recipe.model in entry.checkpoints else None
    if recipe.model not in entry.gguf:
        return None
    try:
        needed_files(recipe, list(entry.gguf[recipe.model].files))
    except InputError:  # the listing is partial, so the Hub may still have the file
        return None
    return entry
