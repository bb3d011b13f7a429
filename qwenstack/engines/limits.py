"""What somebody else's data may put into a recipe without the user's consent. Whatever is not listed needs it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from qwenstack.engines import all_engines
from qwenstack.engines.needs import packaged_images
from qwenstack.engines.values import Fields, image_repository
from qwenstack.facts.engine_data import engine_data
from qwenstack.recipe.schema import Recipe

_FREE_KEYS = {
    *("version", "name", "description", "engine", "engine_version", "maker", "backend", "port", "health"),
    *("model", "model_file", "task", "projector", "vision", "revision", "model_context", "served_names"),
    *("drafting", "drafter", "drafter_file", "drafter_revision", "speculative_tokens"),
    *("context", "parallel", "batch_size", "thinking", "effort", "sampling", "repair_template"),
    *("memory_share", "kv_cache_type", "prefix_caching", "language_only", "quantization"),
    *("cache_type_k", "cache_type_v", "flash_attention", "gpu_layers", "cpu_experts", "fit_target", "tensor_split"),
    *("main_gpu", "threads", "ubatch_size", "load_mode", "prompt_cache_mib", "idle_unload"),
}
_FREE_IN_CONTAINER = {"gpus", "gpu_count", "shm_size", "memory"}
_NOT_PLAIN = re.compile(r"^\s*[/~@]|^\s*-(?![\d.]+$)|(^|/)\.\.(/|$)")
"""A path on the host, a way out of a folder, or a word that an engine would read as another flag."""


def is_official(image: str) -> bool:
    """Whether it is from a repository in which an engine's makers publish."""
    published = (each for engine in all_engines() for each in packaged_images(engine))
    return image_repository(image) in map(image_repository, published)


def is_free(engine: str, section: str, name: str, value: Any) -> bool:
    """Whether anybody may set this one of `flags` or `env`."""
    return name in engine_data("limits.toml").get(engine, {}).get(section, "").split() and _is_plain(value)


def beyond_limits(recipe: Recipe, packaged: Fields) -> Iterator[str]:
    """Each setting that needs consent, as `key: value`. What it inherits from a `packaged` recipe needs none."""
    if recipe.engine not in engine_data("limits.toml") or recipe.engine != packaged.get("engine"):
        packaged = {}  # nothing tells what this server would do with another model
    for key, value in recipe.to_data().items():
        if value == packaged.get(key):
            continue
        if key in {"flags", "env", "container"}:
            own = {name: item for name, item in value.items() if item != packaged.get(key, {}).get(name)}
            yield from (_shown(f"{key}.{name}", own[name]) for name in _not_free(recipe.engine, key, own))
        elif not (is_official(value) if key == "image" else key in _FREE_KEYS and _is_plain(value)):
            yield _shown(key, value)


def _not_free(engine: str, section: str, settings: Mapping[str, Any]) -> list[str]:
    if section == "container":
        return [name for name in settings if name not in _FREE_IN_CONTAINER]
    return [name for name, value in settings.items() if not is_free(engine, section, name, value)]


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, list) else not _NOT_PLAIN.search(str(value))


def _shown(key: str, value: Any) -> str:
    return f"{key}: {json.dumps(value)}"
