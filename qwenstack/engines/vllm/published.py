"""Reads recipes.vllm.ai, whose documents scripts/build-recipes-api.mjs of vllm-project/recipes writes."""

import re

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from qwenstack.engines.published import PublishedRecipe, ReadJson
from qwenstack.engines.values import version_number

SITE = "https://recipes.vllm.ai"
_FEATURES = ("tool_calling", "reasoning")


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Listed(_Part):
    hf_id: str


class _Settings(_Part):
    """The model's, a variant's and a feature's differ only in their keys."""

    min_vllm_version: str | None = None
    base_args: list[str] | None = None
    extra_args: list[str] | None = None
    args: list[str] | None = None
    base_env: dict[str, str] | None = None
    extra_env: dict[str, str] | None = None


class _Page(_Part):
    model: _Settings
    features: dict[str, _Settings] | None = None
    variants: dict[str, _Settings] = Field(default_factory=dict)


def published(model: str, read: ReadJson) -> PublishedRecipe | None:
    """The index is read first, so that the site never learns the name of a model that it does not list."""
    index = TypeAdapter(list[_Listed]).validate_python(read("/models.json") or [])
    listed = next((each.hf_id for each in index if each.hf_id.lower() == model.lower()), None)
    if listed is None or (document := read(f"/{listed}.json")) is None:
        return None
    page = _Page.model_validate(document)
    chosen = [page.model, page.variants.get("default"), *map((page.features or {}).get, _FEATURES)]
    parts = [part for part in chosen if part]
    versions = [found[0] for part in parts if (found := re.search(r"\d+\.\d+(\.\d+)?", part.min_vllm_version or ""))]
    return PublishedRecipe(
        max(versions, key=version_number, default=None),
        [word for part in parts for word in part.base_args or part.extra_args or part.args or []],
        {name: value for part in parts for name, value in (part.base_env or part.extra_env or {}).items()},
    )
