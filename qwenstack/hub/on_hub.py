"""Models on the Hub. Each download is dropped as soon as the header has arrived."""

from qwenstack.engines.weights import WEIGHT_FORMATS, loads_gguf
from qwenstack.errors import InputError
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES, model_from_config
from qwenstack.facts.models.from_gguf import model_from_headers
from qwenstack.facts.models.gguf import MAX_HEADER_BYTES, Header, read_header
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.facts.models.shape import Model
from qwenstack.hub import api as hub
from qwenstack.hub.on_disk import CONFIG
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import decode


def hub_model(recipe: Recipe) -> Model:
    commit, names = hub.resolve(recipe)
    if loads_gguf(recipe):
        files, parts = hub.describe(recipe, commit, names), len(split_parts(names[0]))
        headers = [_header(recipe, file) for file in files[:parts]]
        return model_from_headers(headers, f"{recipe.model}/{names[0]}", sum(file.size for file in files[parts:]))
    if CONFIG not in names:
        raise InputError(f"{recipe.model} has no {CONFIG}.", "Name a repository in the Transformers format.")
    config, *weights = hub.describe(
        recipe, commit, [CONFIG, *(name for name in names if name.endswith(WEIGHT_FORMATS))]
    )
    return model_from_config(hub_text(recipe, config), f"{recipe.model}/{CONFIG}", sum(file.size for file in weights))


def _header(recipe: Recipe, file: hub.HubFile) -> Header:
    with hub.explained(recipe), hub.fetching(file, f"0-{MAX_HEADER_BYTES - 1}") as response:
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
