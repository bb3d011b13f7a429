"""Models on the Hub. Each download is dropped as soon as the header has arrived."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from qwenstack.engines.weights import WEIGHT_FORMATS, loads_gguf, needed_files
from qwenstack.errors import InputError
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES, model_from_config
from qwenstack.facts.models.from_gguf import model_from_headers
from qwenstack.facts.models.gguf import MAX_HEADER_BYTES, Header, read_header
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.facts.models.purpose import Purpose, purpose_of_checkpoint, purpose_of_gguf, task_of_pipeline
from qwenstack.facts.models.shape import Model
from qwenstack.hub import api as hub
from qwenstack.hub.on_disk import CONFIG
from qwenstack.plain import parse_json
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import decode


def hub_model(recipe: Recipe) -> Model:
    commit, names = hub.resolve(recipe)
    if loads_gguf(recipe):
        files, parts = hub.describe(recipe, commit, names), len(split_parts(names[0]))
        with hub.explained(recipe):
            headers = [_header(file) for file in files[:parts]]
        return model_from_headers(headers, f"{recipe.model}/{names[0]}", sum(file.size for file in files[parts:]))
    if CONFIG not in names:
        raise InputError(f"{recipe.model} has no {CONFIG}.", "Name a repository in the Transformers format.")
    config, *weights = hub.describe(
        recipe, commit, [CONFIG, *(name for name in names if name.endswith(WEIGHT_FORMATS))]
    )
    return model_from_config(hub_text(recipe, config), f"{recipe.model}/{CONFIG}", sum(file.size for file in weights))


def hub_purpose(recipe: Recipe) -> Purpose:
    """What the model's files say, and else its page."""
    page = hub.page_of(recipe)

    def file(name: str) -> hub.HubFile:
        return hub.describe(recipe, page.commit, [name])[0]

    def read(name: str) -> Any:
        return parse_json(hub_text(recipe, file(name))) if name in page.names else None

    if loads_gguf(recipe):
        with hub.explained(recipe):
            purpose = purpose_of_gguf(_header(file(needed_files(recipe, page.names)[0])))
    else:
        purpose = purpose_of_checkpoint(read)
    return replace(purpose, task=purpose.task or task_of_pipeline(page.pipeline_tag))


@lru_cache(maxsize=1)  # the task is read from it, and then the sizes
def _header(file: hub.HubFile) -> Header:
    with hub.fetching(file, f"0-{MAX_HEADER_BYTES - 1}") as response:
        chunks = response.iter_bytes()
        return read_header(lambda _: next(chunks, b""), file.size, file.name)


def hub_text(recipe: Recipe, file: hub.HubFile) -> str:
    content = bytearray()
    with hub.explained(recipe), hub.fetching(file, f"0-{MAX_CONFIG_BYTES}") as response:
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_CONFIG_BYTES:
                raise InputError(f"{file.name} is over the limit of {MAX_CONFIG_BYTES >> 20} MiB.", "Check `model`.")
    return decode(bytes(content), file.name)
