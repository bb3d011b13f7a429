"""Tells Hub ids from local paths, and writes each in one way."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import best_projector, is_gguf
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.schema import Recipe
from qwenstack.userpath import user_path

DEFAULT_REVISION = "main"

_HUB = re.compile(
    r"(?P<site>(?:https?://)?(?:huggingface\.co|hf\.co)/|hf://)?(?P<model>[A-Za-z0-9][\w.-]*/[\w.-]+)"
    r"(?::(?P<quant>[\w./-]+)|(?(site)/(?:blob|resolve|tree)/(?P<revision>[\w.-]+)(?:/(?P<file>[^?]+))?(?:\?.*)?)|)/?"
)


def local_path(text: str, folder: Path) -> str:
    """An absolute path, or one from `~`, which stays as it is because it means the Docker host's home."""
    if re.match(r"[A-Za-z]:[\\/]", text):
        linux = f"/mnt/{text[0].lower()}/" + text[3:].replace("\\", "/")
        raise InputError(f"{text} is a Windows path.", f"Under WSL2 it is {linux}")
    if "://" in text:
        raise InputError(f"{text} is neither a Hub id nor a path.", "Download the file, and give its path.")
    text = re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", text)
    path = user_path(text, folder)
    if text == "~" or text.startswith("~/"):
        return str(PurePosixPath(text))
    # Not resolve(): a link in the Hub cache has the file's name, and its target only a hash.
    return os.path.normpath(Path.cwd() / path)


def model_fields(text: str, folder: Path) -> dict[str, Any]:
    """The fields that a `model` value stands for: `owner/name:Q4_K_M` and a Hub URL also name a file."""
    hub = _HUB.fullmatch(text.strip())
    if not hub or (not hub["site"] and (hub["model"].lower().endswith(".gguf") or os.path.exists(folder / text))):  # noqa: PTH110
        return {"model": local_path(text, folder)}
    return _hub_fields(hub)


def hub_gguf(text: str) -> dict[str, Any] | None:
    """The same fields, if this names one GGUF on the Hub."""
    fields = _hub_fields(hub) if (hub := _HUB.fullmatch(text.strip())) else {}
    return fields if is_gguf(fields.get("model_file", "")) else None


def address_of(pinned: Recipe) -> str:
    """Its repository, commit and file in one value, which `model_fields` reads back."""
    return f"hf.co/{pinned.model}/blob/{pinned.revision}/{pinned.model_file}"


def _hub_fields(hub: re.Match[str]) -> dict[str, Any]:
    revision = None if hub["revision"] == DEFAULT_REVISION else hub["revision"]
    fields = {"model": hub["model"], "model_file": hub["quant"] or hub["file"], "revision": revision}
    return {field: value for field, value in fields.items() if value}


def names_a_model(source: str | Path) -> bool:
    """Whether this, given in a recipe's place, is a Hub id, a GGUF or a model's folder."""
    text = str(source).strip()
    if text.lower() in {"", *named_recipes()} or text.lower().endswith((".yml", ".yaml")):
        return False
    hub = _HUB.fullmatch(text)
    if (hub and hub["site"]) or text.lower().endswith((".gguf", ".safetensors")):
        return True
    path = user_path(text)
    if os.path.isdir(path):  # noqa: PTH112 - never raises
        return any(any(path.glob(pattern)) for pattern in ("*.[gG][gG][uU][fF]", "config.json"))
    # `stacks/gb10` is a recipe's file without its ending.
    is_file = any(os.path.lexists(f"{path}{ending}") for ending in ("", ".yml", ".yaml"))
    return not is_file and (bool(hub) or is_short_name(text))


def is_short_name(text: str) -> bool:
    """Whether this names a model as qwen3.8 or qwen3.8:27b do."""
    from qwenstack.facts.models.entries import entries_named  # reading every model's file is slow

    return "/" not in text and not text.lower().endswith(".gguf") and bool(entries_named(text))


def is_commit(revision: str | None) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", revision or "") is not None


def repository_folder(repository: str) -> str:
    """Where a repository is kept, relative to the model folder."""
    return "hub/models--" + repository.replace("/", "--")


def family(model: str) -> str:
    """`qwen3.6` for any copy or quant of a Qwen3.6 model that kept its name."""
    return re.split(r"[-_]", model.rpartition("/")[2].lower())[0]


def model_title(model: str) -> str:
    """The name of a model's repository, folder or file."""
    location = re.sub(r"models--.+--([^/]+)/snapshots/\w+$", r"\1", model)  # a folder of the Hub's cache
    return re.sub(r"(-\d{5}-of-\d{5})?[-_.]gguf$", "", PurePosixPath(location).name, flags=re.IGNORECASE) or "model"


def projector_beside(model: str) -> str | None:
    """Finds the vision projector in a local model's folder."""
    folder = PurePosixPath(model).parent if is_gguf(model) else PurePosixPath(model)
    names = (file.name for file in user_path(str(folder)).glob("*")) if model.startswith(("/", "~")) else ()
    return str(folder / name) if (name := best_projector(names)) else None
