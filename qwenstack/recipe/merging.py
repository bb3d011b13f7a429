"""How one layer of a recipe goes on top of another."""

from typing import Any

from qwenstack.recipe.locations import family
from qwenstack.recipe.schema import is_local_path


def merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, None removes a key, and everything else replaces."""
    merged = dict(base)
    for key, value in layer.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = merge(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged


def outdated_by_model(inherited: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Removes the inherited fields that described a model, or a way of answering, which this layer replaces."""
    gone = ["thinking"] if str(layer.get("sampling")).lower() == "non-thinking" else []
    old = str(inherited.get("model", ""))
    if str(layer.get("model", old)) != old:
        gone += ["model_file", "revision"]
        gone += [] if is_local_path(str(inherited.get("projector"))) else ["projector"]
        gone += [] if family(str(layer["model"])) == family(old) else ["model_context"]
    return dict.fromkeys(gone)
