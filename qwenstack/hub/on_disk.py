"""Models in files on this machine."""

from collections.abc import Sequence
from pathlib import Path

from qwenstack.engines.weights import WEIGHT_FORMATS, loads_gguf, needed_files, recipes_for
from qwenstack.errors import InputError
from qwenstack.facts.models.from_config import MAX_CONFIG_BYTES, model_from_config
from qwenstack.facts.models.from_gguf import model_from_headers
from qwenstack.facts.models.gguf import Header, read_header
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.facts.models.shape import Model
from qwenstack.recipe.schema import Recipe
from qwenstack.textfile import read_text

CONFIG = "config.json"


def gguf_model(first_part: Path, projector: Path | None = None) -> Model:
    headers = [gguf_header(Path(part)) for part in split_parts(str(first_part))]
    return model_from_headers(headers, first_part.name, file_size(projector) if projector else 0)


def checkpoint_model(config: Path, names: Sequence[str]) -> Model:
    file_size(config)
    weights = sum(file_size(config.parent / name) for name in names if name.endswith(WEIGHT_FORMATS))
    return model_from_config(read_text(config, MAX_CONFIG_BYTES), str(config), weights)


def local_model(recipe: Recipe, path: Path) -> Model:
    if loads_gguf(recipe):
        return gguf_model(path)
    if is_gguf(path.name):
        raise InputError(f"{path} is a GGUF, which this recipe's engine does not load.", f"Use {recipes_for('gguf')}.")
    config = path if path.is_file() else path / CONFIG
    names = [file.name for file in config.parent.glob("*")]
    has_weights = any(name.endswith(WEIGHT_FORMATS) for name in names)
    return checkpoint_model(config, needed_files(recipe, names) if has_weights else [])


def file_size(path: Path) -> int:
    """Pipes and devices are refused, as reading one might never end."""
    try:
        if path.is_file():
            return path.stat().st_size
    except OSError as error:
        raise _unreadable(path, error.strerror) from None
    raise _unreadable(path, "there is no such file")


def gguf_header(path: Path) -> Header:
    size = file_size(path)
    try:
        with path.open("rb") as file:
            return read_header(file.read, size, str(path))
    except OSError as error:
        raise _unreadable(path, error.strerror) from None


def _unreadable(path: Path, reason: str | None) -> InputError:
    return InputError(f"Cannot read {path}: {reason}.", "Check the path and its permissions.", code="model-path-wrong")
