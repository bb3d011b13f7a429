"""What a recipe drafts with: `drafting`, `drafter` and `speculative_tokens` as one value."""

import re
from dataclasses import dataclass
from typing import Any

from qwenstack.recipe.locations import model_title
from qwenstack.recipe.schema import Recipe
from qwenstack.recipe.values import parse_methods

DRAFTER_KEYS = {"drafter": "model", "drafter_file": "model_file", "drafter_revision": "revision"}
"""Each with the key that says the same of the main model."""
DRAFTING_KEYS = ("drafting", "speculative_tokens", *DRAFTER_KEYS)
# These two draft a block of 8 in one pass, of which the first token is known.
BLOCK_METHODS = ("dflash", "dspark")
_BLOCK_DEPTH, _USUAL_DEPTH = 7, 2


@dataclass(frozen=True)
class Drafts:
    method: str | None = None
    """The method that takes a model: the main one's prediction layer, or a drafter."""
    depth: int = 0
    ngram: bool = False
    """Whether text that was seen before is drafted too."""

    @property
    def methods(self) -> list[str]:
        return [method for method in (self.method, "ngram" if self.ngram else None) if method]


def drafts_of(recipe: Recipe) -> Drafts:
    """A drafter or a depth is enough to turn its method on."""
    named = recipe.drafting or []
    if "none" in named:
        return Drafts()
    method: str | None = next((name for name in named if name != "ngram"), None)
    if recipe.drafter and not method:
        name = f"{recipe.drafter_file or ''} {model_title(recipe.drafter)}".strip().lower()
        method = kind[0] if (kind := re.search(r"dflash|dspark|eagle3|^mtp\b", name)) else "draft-model"
    if recipe.speculative_tokens == 0 or not (method or recipe.speculative_tokens):
        return Drafts(ngram="ngram" in named)
    depth = recipe.speculative_tokens or (_BLOCK_DEPTH if method in BLOCK_METHODS else _USUAL_DEPTH)
    return Drafts(method or "mtp", depth, "ngram" in named)


def drafter_of(recipe: Recipe) -> Recipe | None:
    """The drafter in use as a recipe of its own, which is downloaded, pinned and sized like any model."""
    if not (recipe.drafter and drafts_of(recipe).method):
        return None
    weights = {own: getattr(recipe, key) for key, own in DRAFTER_KEYS.items()}
    return recipe.model_copy(update=dict.fromkeys([*DRAFTING_KEYS, "vision", "projector", "more_models"]) | weights)


def outdated_by_drafting(inherited: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Changes to the inherited keys that would undo what this layer says about drafting."""
    before, after = (parse_methods(fields.get("drafting")) or [] for fields in (inherited, layer))
    if not (isinstance(before, list) and isinstance(after, list)):
        return {}
    changes: dict[str, Any] = {}
    if layer.get("drafter") and layer["drafter"] != inherited.get("drafter"):
        changes = dict.fromkeys(DRAFTING_KEYS) | {"drafting": ["ngram"] if "ngram" in before else None}
    elif after and not _with_model(after):
        changes = dict.fromkeys(DRAFTING_KEYS)
    elif _with_model(after) == ["mtp"] and _with_model(before) != ["mtp"] and inherited.get("drafter"):
        changes = dict.fromkeys(DRAFTING_KEYS)  # the model's own layer takes the drafter's place
    if after and str(inherited.get("speculative_tokens")) == "0":
        changes["speculative_tokens"] = None
    if "none" in before and str(layer.get("speculative_tokens") or 0) != "0":
        changes["drafting"] = None
    return changes


def _with_model(methods: list[Any]) -> list[Any]:
    return [name for name in methods if name not in ("ngram", "none")]
