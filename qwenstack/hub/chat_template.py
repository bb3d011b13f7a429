"""The chat template that a recipe's engine will use, from the files on this machine."""

from pathlib import Path

from qwenstack.engines import engine_for
from qwenstack.engines.templating import templating_for
from qwenstack.engines.values import CHAT_TEMPLATE
from qwenstack.engines.weights import loads_gguf
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES
from qwenstack.facts.models.gguf import CHAT_TEMPLATE_KEY, MAX_TEMPLATE_BYTES
from qwenstack.facts.models.gguf_names import split_parts
from qwenstack.hub.cache import is_readable_file
from qwenstack.hub.local import path_of
from qwenstack.hub.on_disk import gguf_header
from qwenstack.hub.stored import path_here
from qwenstack.plain import parse_json
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import read_text


def chat_template(recipe: Recipe) -> str | None:
    """None if the model is not downloaded or has none, or if the engine's flags choose one that cannot be read here."""
    templating = templating_for(recipe)
    if not templating.is_ours_to_read:
        return None
    if templating.path == CHAT_TEMPLATE and recipe.chat_template:
        return _text(path_of(recipe.chat_template), MAX_TEMPLATE_BYTES)
    if templating.path:
        return engine_for(recipe).launch(recipe).files.get(templating.path)
    if (model := path_here(recipe)) is None:
        return None
    if loads_gguf(recipe):
        metadata = gguf_header(Path(split_parts(str(model))[0])).metadata
        template = metadata.get(f"{CHAT_TEMPLATE_KEY}.tool_use") or metadata.get(CHAT_TEMPLATE_KEY)
    else:
        template = _text(model / "chat_template.jinja", MAX_TEMPLATE_BYTES) or _from_config(model)
    return template if isinstance(template, str) else None


def _from_config(folder: Path) -> object:
    for name in ("chat_template.json", "tokenizer_config.json"):
        config = parse_json(_text(folder / name, MAX_CONFIG_BYTES) or "")
        template = config.get("chat_template") if isinstance(config, dict) else None
        if isinstance(template, list):
            named = {str(each.get("name")): each.get("template") for each in template if isinstance(each, dict)}
            template = named.get("tool_use") or named.get("default")
        if template:
            return template
    return None


def _text(path: Path, limit: int) -> str | None:
    return read_text(path, limit) if is_readable_file(path) else None
