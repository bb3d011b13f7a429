"""Models whose shape and sizes ship with qwenstack, so that their recipes need no network."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from qwenstack.engines.weights import gguf_models, loads_gguf, needed_files
from qwenstack.errors import InputError
from qwenstack.facts.models.from_config import shape_from_config, spread
from qwenstack.facts.models.shape import Model
from qwenstack.recipe.schema import Recipe

_FOLDER = Path(__file__).parents[1] / "facts/models/known"


@dataclass(frozen=True)
class Variant:
    """The same model in another quantisation."""

    name: str
    size: int
    changes: dict[str, Any]


def known_model(recipe: Recipe) -> Model | None:
    entry = _entry_for(recipe)
    if entry is None:
        return None
    shape = shape_from_config(entry["config"], recipe.model)
    if not loads_gguf(recipe):
        return Model(shape, spread(shape, entry["checkpoints"][recipe.model]), f"built-in sizes for {recipe.model}")
    files = entry["gguf"][recipe.model]
    name, *projector = needed_files(recipe, list(files))
    return Model(
        replace(shape, draft_layers=0),  # these GGUFs leave the prediction layer out
        spread(shape, files[name]["bytes"] - entry["gguf_header_bytes"], files[name].get("experts")),
        f"built-in sizes for {name}",
        sum(files[file]["bytes"] for file in projector),
    )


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
        variants = [Variant(name, files[name]["bytes"], {"model_file": name}) for name in gguf_models(files)]
    limit = next((variant.size for variant in variants if variant.name == current), 0)
    return sorted((variant for variant in variants if variant.size < limit), key=lambda variant: -variant.size)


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
