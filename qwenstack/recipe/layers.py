"""A recipe is a pile of layers: the files of an `extends` chain, then each `--set`. This reads them."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qwenstack.errors import InputError
from qwenstack.recipe.builtins import BUILTIN_FOLDER, named_recipes
from qwenstack.recipe.keys import SECTIONS, nearest, normalise_keys
from qwenstack.recipe.locations import names_a_model
from qwenstack.recipe.schema import RECIPE_VERSION, Recipe
from qwenstack.textfile import read_text
from qwenstack.userpath import user_path
from qwenstack.yamlio import MAX_DEPTH, Document, KeyPath

MAX_EXTENDS = 10
MAX_RECIPE_BYTES = 64 * 1024
_ANY_KEY = "|".join(key.replace("_", "[-_]") for key in Recipe.model_fields)
_KEY_OF_A_MEMBER = re.compile(rf"more[-_]models\.(.+?)\.((?:{_ANY_KEY})(?:\..+)?)", re.IGNORECASE)
# A new model, for one, resets the file, the revision and the drafter. Each key here can reset those of a higher number.
_RESETS_OTHERS = {"maker": 0, "backend": 1, "build": 2, "image": 2, "model": 3, "drafter": 4}


@dataclass
class Layer:
    data: dict[str, Any]
    place: Callable[[KeyPath], str]
    """Where a key was written, for messages."""
    folder: Path = field(default_factory=Path)
    """What relative paths start from."""
    file: Path | None = None

    @property
    def is_built_in(self) -> bool:
        return self.folder == BUILTIN_FOLDER


def data_layer(data: Mapping[str, Any], source: str) -> Layer:
    return Layer(normalise_keys(dict(data), lambda _: source), lambda _: source)


def file_layers(source: str | Path) -> list[Layer]:
    """The built-in recipe or file, after everything that it extends."""
    first = _read(path := _locate(str(source), Path(), ""))
    first.data.setdefault("name", name_from_file(path))
    return with_parents(first, path)


def recipe_files(source: str) -> list[Path]:
    """The recipe's file and all that it extends. None for a pipe, which can be read only once."""
    is_file = os.path.isfile(user_path(source)) and not names_a_model(source)  # noqa: PTH113
    if not is_file and source.strip().lower() not in named_recipes():
        return []
    return [layer.file for layer in file_layers(source) if layer.file]


def parent_of(file: Path) -> str | None:
    """What the file extends, without reading that."""
    parent = _read(file).data.get("extends")
    return None if parent is None else str(parent).strip().lower()


def name_from_file(path: str | Path) -> str:
    return as_stack_name(Path(path).stem) or "recipe"


def as_stack_name(text: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-_")[:63].rstrip("-_")


def with_parents(layer: Layer, path: Path | None = None) -> list[Layer]:
    layers, paths = [layer], [path.resolve()] if path else []
    while (parent := layers[0].data.pop("extends", None)) is not None:
        place = layers[0].place(("extends",))
        if not isinstance(parent, str):
            raise InputError(f"{place}: `extends` takes one name or path.", "Write, for example, extends: gb10-fp8")
        path = _locate(parent, layers[0].folder, f"{place}: ")
        if path.resolve() in paths:
            raise InputError(f"{place}: `extends` goes round in a circle, back to {path}.", "Remove one link of it.")
        if len(layers) > MAX_EXTENDS:
            raise InputError(f"{place}: over the limit of {MAX_EXTENDS} levels of `extends`.", "Merge some files.")
        paths.append(path.resolve())
        layers.insert(0, _read(path))
        for own in ("description", "picked_for"):
            layers[0].data.pop(own, None)
    return layers


def setting_layers(settings: Sequence[str]) -> list[Layer]:
    """Those that reset other keys go first, so that nothing typed beside them is lost. A repeat keeps its place."""
    keys = [setting.partition("=")[0].strip().lower() for setting in settings]

    def rank(place: int) -> float:
        member = _KEY_OF_A_MEMBER.fullmatch(key := keys[place])
        return _RESETS_OTHERS.get(member[2] if member else key, math.inf) if keys.index(key) == place else math.inf

    return [setting_layer(settings[place]) for place in sorted(range(len(settings)), key=rank)]


def setting_layer(setting: str) -> Layer:
    """One `--set key=value`. The value is plain text unless it is `null`, or a list or mapping in brackets."""
    key, equals, text = setting.partition("=")
    place = f"--set {key.strip()}"
    if not equals or not key.strip():
        raise InputError(f"--set takes KEY=VALUE, and got {key!r}.", "Write, for example, --set context=128k")
    # A model's name may hold dots, so it ends where a key begins.
    member = _KEY_OF_A_MEMBER.fullmatch(key.strip())
    outer, key = (["more_models", member[1]], member[2]) if member else ([], key)
    head, _, rest = key.strip().partition(".")
    is_free_text = bool(rest) and head.lower() in {"flags", "env", "labels"}
    is_named = is_free_text or (bool(rest) and head.lower().replace("-", "_") == "more_models")
    path = [head, rest] if is_named else key.strip().split(".", MAX_DEPTH)
    value: Any = text
    if text == "null":
        value = None
    elif is_free_text:
        value = {"true": True, "false": False}.get(text, text) if head.lower() == "flags" else text
    elif not text.strip():
        raise InputError(f"{place}: the value is empty.", f"Give one, or clear the field with {place}=null")
    elif text.startswith(("[", "{")) and head.lower() not in {"bind", "description", "model"}:
        value = Document(text, place).data or ([] if text.startswith("[") else {})
    for part in reversed([*outer, *path]):
        value = {part: value}
    if head.lower() == "extends":
        raise InputError("--set cannot change `extends`.", "Name that recipe instead.")
    return data_layer(value, place)


def _locate(name: str, folder: Path, place: str) -> Path:
    if name.strip().lower() in named_recipes():
        file = named_recipes()[name.strip().lower()]
        return folder / file.name if folder == BUILTIN_FOLDER else file  # no catalog changes a packaged recipe
    try:
        path = user_path(name, folder)
    except InputError as error:
        raise InputError(place + error.findings[0].cause, error.findings[0].fix) from None
    if name == "-" or os.access(path, os.F_OK):
        return path
    raise InputError(
        f"{place}{name!r} is neither a built-in recipe nor a file.",
        f"{nearest(name, [*named_recipes()])}The built-in recipes are {', '.join(named_recipes())}.",
    )


def _read(path: Path) -> Layer:
    is_stdin = str(path) == "-"
    text = _tidied(read_text("-" if is_stdin else path, MAX_RECIPE_BYTES))
    document = Document(text, "standard input" if is_stdin else str(path))
    data = document.data
    if not isinstance(data, dict):
        raise InputError(f"{document.source} holds no `key: value` lines.", "A recipe can be just `extends: cpu-demo`.")
    if "services" in data:
        raise InputError(f"{path} is a Compose file, not a recipe.", f"Convert it: qwenstack import {path}")
    # Checked first: a newer format's new keys would otherwise be reported as misspelt.
    if str(data.get("version") or RECIPE_VERSION) not in {str(RECIPE_VERSION), f"{RECIPE_VERSION}.0"}:
        raise InputError(
            f"{document.place(('version',))}: this qwenstack reads recipe version {RECIPE_VERSION}, "
            f"not {data['version']}.",
            "Upgrade qwenstack. For the engine's version, the key is engine_version.",
        )
    data.pop("version", None)
    _interpret(document, data)
    lines = {tuple(str(part).lower().replace("-", "_") for part in key): key for key in document.lines}

    def place(key: KeyPath) -> str:
        return document.place(lines.get(tuple(str(part).lower().replace("-", "_") for part in key), key))

    return Layer(normalise_keys(data, place), place, path.parent, path)


def _tidied(text: str) -> str:
    """Undo what web pages and editors add: code fences, and no-break spaces or tabs where YAML needs spaces."""
    # Where tabs and spaces both indent, the width of a tab decides the meaning, so the parser's error stands.
    tab = "\t" if re.search(r"^ +[^\s#]", text, re.MULTILINE) else "  "
    lines = []
    for line in text.split("\n"):
        line = "" if line.startswith("```") else line.rstrip(" \t\u00a0")
        line = re.sub(r"^[ \t\u00a0]+", lambda indent: indent[0].replace("\u00a0", " ").replace("\t", tab), line)
        lines.append(re.sub(r"^( *[\w.-]+:)[ \t\u00a0]+", r"\1 ", line))
    return "\n".join(lines)


def _interpret(document: Document, data: dict[str, Any], path: KeyPath = ()) -> None:
    """Give meaning to what plain text cannot carry: empty values, and the types of flags."""
    for key, value in list(data.items()):
        section = key.lower()
        if (*path, key) in document.empty:
            if section not in {*SECTIONS, "flags", "env", "labels"}:
                raise InputError(
                    f"{document.place((*path, key))}: {key} has no value.", "Give one, or write null to clear it."
                )
            del data[key]
        elif section == "flags" and isinstance(value, dict):
            data[key] = {name: _flag_value(document, (*path, key, name), item) for name, item in value.items()}
        elif section.replace("-", "_") == "more_models" and isinstance(value, dict) and not path:
            for name, own in value.items():
                if (key, name) in document.empty:
                    fix = "Give its model or a setting, or write null to remove it."
                    raise InputError(f"{document.place((key, name))}: the model {name} has no settings.", fix)
                if isinstance(own, dict):
                    _interpret(document, own, (key, name))
        elif section in {"env", "labels"} and isinstance(value, dict):
            data[key] = {name: "" if (key, name) in document.empty else item for name, item in value.items()}


def _flag_value(document: Document, path: KeyPath, value: Any) -> Any:
    typed = document.typed(value, path, _scalar)
    if isinstance(value, dict):
        return json.dumps(typed, separators=(",", ":"), ensure_ascii=False)
    return True if path in document.empty else typed if isinstance(typed, bool) else value


def _scalar(text: str) -> Any:
    return json.loads(text.lower()) if re.fullmatch(r"true|false|-?(0|[1-9]\d{0,30})(\.\d+)?", text.lower()) else text
