"""How one layer of a recipe goes on top of another."""

import re
from typing import Any

from qwenstack.facts.models.gguf_names import quant_in
from qwenstack.recipe.drafting import DRAFTING_KEYS, outdated_by_drafting
from qwenstack.recipe.locations import family, model_title
from qwenstack.recipe.schema import is_local_path
from qwenstack.recipe.values import is_yes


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
    """Changes to the inherited fields that described a model, or a way of answering, which this layer replaces."""
    gone = ["thinking"] if str(layer.get("sampling")).lower() == "non-thinking" else []
    if layer.get("vision") is not None:
        gone += ["language_only"] if is_yes(layer["vision"]) else ["projector"]
    elif layer.get("projector") or layer.get("language_only") is not None:
        gone.append("vision")
    old = str(inherited.get("model", ""))
    if str(layer.get("model", old)) != old:
        gone += ["model_file", "revision", "template_text"]
        gone += [] if is_local_path(str(inherited.get("projector"))) else ["projector"]
        gone += [] if family(str(layer["model"])) == family(old) else ["model_context"]
    changes: dict[str, Any] = dict.fromkeys(gone)
    renamed = _renamed(inherited, inherited | changes | layer)
    # A drafter is trained for one model, though it serves all its quants.
    if inherited.get("drafter") and _without_quant(str(layer.get("model", old))) != _without_quant(old):
        changes |= dict.fromkeys(DRAFTING_KEYS)
    return changes | renamed | outdated_by_drafting(inherited | changes, layer)


def _without_quant(model: str) -> str:
    title = model_title(model)
    return _letters(title.replace(quant_in(title), ""))


def _renamed(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Replaces the served names that name the old model. A name such as `default` stays, for its clients' sake."""
    names = before.get("served_names") or []
    names = names.split(",") if isinstance(names, str) else names
    old, new = ("/".join(str(fields.get(key) or "") for key in ("model", "model_file")) for fields in (before, after))
    if old == new or not isinstance(names, list):
        return {}
    stale = [name for name in names if _letters(name) in _letters(old) and _letters(name) not in _letters(new)]
    if not stale:
        return {}
    kept = [name for name in names if name not in stale]
    if any(_letters(name) in _letters(new) for name in kept):
        return {"served_names": kept, "description": None, "picked_for": None}
    return {
        "served_names": [model_title(str(after.get("model"))).lower().replace(",", "-"), *kept],
        "description": None,
        "picked_for": None,
    }


def _letters(text: object) -> str:
    return re.sub(r"[\W_]", "", str(text).lower())
