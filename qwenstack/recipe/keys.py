"""Recipe keys: any letter case, `-` for `_`, and a pointer to the right name for a wrong one."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from qwenstack.errors import InputError
from qwenstack.recipe.schema import MODEL_KEYS, Cluster, Container, Health, Mount, Recipe, Section, Server
from qwenstack.recipe.values import parse_labels
from qwenstack.yamlio import KeyPath

SECTIONS: dict[str, type[Section]] = {"container": Container, "health": Health, "cluster": Cluster, "server": Server}

# Names from the engines and from Compose that no spelling distance would lead to ours.
_OTHER_NAMES = {
    "max_model_len": "context",
    "ctx_size": "context",
    "ctx": "context",
    "host": "bind",
    "environment": "env",
    "args": "flags",
    "command": "flags or server.command",
    "alias": "served_names",
    "gpu_memory_utilization": "memory_share",
    "max_num_seqs": "parallel",
    "n_cpu_moe": "cpu_experts",
    "ngl": "gpu_layers",
    "sleep_idle_seconds": "idle_unload",
    "keep_alive": "idle_unload",
    "ttl": "idle_unload",
    "models": "more_models",
    "models_max": "loaded_models",
    "volumes": "container.mounts",
    "cap_add": "capabilities",
}


def nearest(name: str, valid: Iterable[str]) -> str:
    matches = difflib.get_close_matches(name[:100].lower(), list(valid), n=1, cutoff=0.5)
    return f"Did you mean {matches[0]}? " if matches else ""


def normalise_keys(
    data: dict[str, Any], place: Callable[[KeyPath], str], model: type[Section] = Recipe, path: KeyPath = ()
) -> dict[str, Any]:
    valid = [*model.model_fields, *(["extends"] if model is Recipe else [])]
    result: dict[str, Any] = {}
    for written, value in data.items():
        key = written.strip().lower().replace("-", "_")
        if key not in valid:
            inner = [f"{name}.{key}" for name, section in SECTIONS.items() if key in section.model_fields]
            known = _OTHER_NAMES.get(key) or (inner[0] if inner and model is Recipe else None)
            hint = f"Did you mean {known}? " if known else nearest(key, valid)
            raise InputError(
                f"{place((*path, written))}: unknown key {'.'.join(map(str, (*path, written)))!r}.",
                hint + "Engine flags go under `flags:` or after `--`.",
                code="unknown-key",
            )
        if key in result:
            raise InputError(f"{place((*path, written))}: {key} is set twice, spelt in two ways.", "Keep one of them.")
        if key in SECTIONS and isinstance(value, dict):
            value = normalise_keys(value, place, SECTIONS[key], (key,))
        elif key == "more_models" and value is not None and not path:
            value = _entries(value, place)
        elif key == "labels":
            value = parse_labels(value)  # before layers merge, so that a later one can add to a list
        elif key == "mounts" and isinstance(value, list):
            value = [
                normalise_keys(mount, place, Mount, (*path, key, index)) if isinstance(mount, dict) else mount
                for index, mount in enumerate(value)
            ]
        result[key] = value
    return result


def _entries(listed: Any, place: Callable[[KeyPath], str]) -> dict[str, Any]:
    """Of `more_models`. An entry that is plain text is its model."""
    if not isinstance(listed, dict) or any(not isinstance(own, dict | str | None) for own in listed.values()):
        raise InputError(
            f"{place(('more_models',))}: more_models should be a mapping of names to settings.",
            "Write, for example, more_models: {small: {model: OWNER/NAME, context: 8k}}",
        )
    entries: dict[str, Any] = dict.fromkeys(listed)
    for name, own in listed.items():
        if own is None:
            continue
        path = ("more_models", name)
        entries[name] = normalise_keys(own if isinstance(own, dict) else {"model": own}, place, Recipe, path)
        if shared := [key for key in entries[name] if key not in MODEL_KEYS]:
            raise InputError(
                f"{place((*path, shared[0]))}: {shared[0]} cannot be set for the model {name} alone.",
                "The models share one container and one port. Move it to the top of the recipe.",
                code="unknown-key",
            )
    return entries
