"""Models whose shape and sizes ship with qwenstack, so that their recipes need no network.

Each file in facts/models/known is one model. `config` is the part of its config.json that decides its memory, and
`checkpoints` and `gguf` hold bytes by repository. `mtp` names the GGUF repositories that keep the prediction
layer, and `revisions` the commits at which the sizes were read.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from qwenstack.engines.weights import gguf_models, loads_gguf, needed_files
from qwenstack.errors import InputError
from qwenstack.facts.models.from_config import shape_from_config, spread, spread_with_drafts
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.facts.models.shape import Model, Shape
from qwenstack.recipe.schema import Recipe

_FOLDER = Path(__file__).parents[1] / "facts/models/known"


@dataclass(frozen=True)
class Variant:
    """The same model in another quantisation."""

    name: str
    size: int
    changes: dict[str, Any]


@dataclass(frozen=True)
class Listing:
    """One download: a GGUF, or without a `file` a whole checkpoint."""

    repository: str
    file: str | None
    size: int
    shape: Shape
    revision: str | None


def known_model(recipe: Recipe) -> Model | None:
    entry = _entry_for(recipe)
    if entry is None:
        return None
    shape = shape_from_config(entry["config"], recipe.model)
    if not loads_gguf(recipe):
        return Model(shape, spread(shape, entry["checkpoints"][recipe.model]), f"built-in sizes for {recipe.model}")
    files = entry["gguf"][recipe.model]
    needed = needed_files(recipe, list(files))
    name, projector = needed[0], needed[len(split_parts(needed[0])) :]
    size = _size(files, name) - entry["gguf_header_bytes"]
    drafts = recipe.model in entry.get("mtp", ())
    return Model(
        shape if drafts else replace(shape, draft_layers=0),
        spread_with_drafts(shape, size) if drafts else spread(shape, size, files[name].get("experts")),
        f"built-in sizes for {name}",
        sum(files[file]["bytes"] for file in projector),
    )


def listings() -> Iterator[Listing]:
    for entry in _entries():
        shape = shape_from_config(entry["config"], "the built-in sizes")
        for repository, size in entry.get("checkpoints", {}).items():
            yield Listing(repository, None, size, shape, None)
        for repository, files in entry["gguf"].items():
            stored = shape if repository in entry.get("mtp", ()) else replace(shape, draft_layers=0)
            revision = entry.get("revisions", {}).get(repository)
            yield from (Listing(repository, name, _size(files, name), stored, revision) for name in gguf_models(files))


def is_known(recipe: Recipe) -> bool:
    return _entry_for(recipe) is not None


def known_quants(repository: str) -> list[Variant]:
    files: Mapping[str, Any] = next((e["gguf"][repository] for e in _entries() if repository in e["gguf"]), {})
    return [Variant(name, _size(files, name), {"model": repository, "model_file": name}) for name in gguf_models(files)]


def repository_with_drafts(repository: str) -> str | None:
    """The same model's GGUFs that keep the multi-token prediction layer."""
    return next((kept for entry in _entries() if repository in entry["gguf"] for kept in entry.get("mtp", ())), None)


def smaller_variants(recipe: Recipe) -> list[Variant]:
    """Largest first."""
    entry = _entry_for(recipe)
    if entry is None:
        return []
    if not loads_gguf(recipe):
        current = recipe.model
        variants = [
            Variant(name, size, {"model": name, "quantization": "auto"}) for name, size in entry["checkpoints"].items()
        ]
    else:
        files = entry["gguf"][recipe.model]
        current = needed_files(recipe, list(files))[0]
        variants = [Variant(name, _size(files, name), {"model_file": name}) for name in gguf_models(files)]
    limit = next((variant.size for variant in variants if variant.name == current), 0)
    return sorted((variant for variant in variants if variant.size < limit), key=lambda variant: -variant.size)


def _size(files: Mapping[str, Any], name: str) -> int:
    return sum(files[part]["bytes"] for part in split_parts(name))


def _entry_for(recipe: Recipe) -> dict[str, Any] | None:
    if recipe.model_is_local:
        return None
    section = "gguf" if loads_gguf(recipe) else "checkpoints"
    entry = next((entry for entry in _entries() if recipe.model in entry.get(section, {})), None)
    if entry and section == "gguf":
        try:
            needed_files(recipe, list(entry["gguf"][recipe.model]))
        except InputError:  # the listing is partial, so the Hub may still have the file
            return None
    return entry


@cache
def _entries() -> list[dict[str, Any]]:
    return [YAML(typ="safe").load(path) for path in sorted(_FOLDER.glob("*.yml"))]
