"""Loads recipes: reads the layers, folds each one's engine flags into fields, merges them and validates."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qwenstack import yamlio
from qwenstack.engines import all_engines, engine_folders, engine_named
from qwenstack.engines.backends import official_image
from qwenstack.engines.base import Engine
from qwenstack.engines.values import Fields, image_tag
from qwenstack.errors import InputError
from qwenstack.facts.makers import DEFAULT_MAKER, backend_in, makers
from qwenstack.facts.targets import targets
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import DRAFTER_KEYS
from qwenstack.recipe.layers import Layer, data_layer, file_layers, name_from_file, setting_layers, with_parents
from qwenstack.recipe.locations import hub_gguf, local_path, model_fields, projector_beside
from qwenstack.recipe.members import member_data
from qwenstack.recipe.merging import merge, outdated_by_model
from qwenstack.recipe.schema import ENGINE_KEYS, MODEL_KEYS, Encoder, Recipe, is_local_path
from qwenstack.recipe.validation import place_of, validate
from qwenstack.recipe.values import is_yes

_ENCODER_RECIPES: dict[Encoder, str] = {"embeddings": "qwen3-embedding", "rerank": "qwen3-reranker"}


def load_recipe(
    source: str | Path | Mapping[str, Any],
    settings: Sequence[str] = (),
    engine_flags: Sequence[str] = (),
    *,
    name: str | None = None,
) -> Recipe:
    """A built-in recipe, a file or plain data, changed by `key=value` settings and then by engine flags."""
    return _resolve(recipe_layers(source, settings, engine_flags, name))


def recipe_layers(
    source: str | Path | Mapping[str, Any], settings: Sequence[str], engine_flags: Sequence[str], name: str | None
) -> list[Layer]:
    layers = _data_layers(source, "recipe") if isinstance(source, Mapping) else file_layers(source)
    layers += setting_layers(settings)
    if engine_flags:
        layers.append(data_layer({"flags": _engine_of(layers).dialect.read_flags(engine_flags)}, "after --"))
    if name is not None:
        layers.append(data_layer({"name": name}, "--name"))
    return layers


def relative_paths(layers: Sequence[Layer]) -> set[str]:
    """The model files and mounts that these layers name by a relative path, as loading spells them."""
    engine, found = _engine_of(layers), set()
    for layer in layers:
        for part in filter(None, [layer.data, *(layer.data.get("more_models") or {}).values()]):
            written = _folded(part, engine)
            for before, after in zip(_paths_in(written), _paths_in(_with_paths(written, layer.folder)), strict=True):
                if is_local_path(after) and not before.startswith(("/", "~", "$")):
                    found.add(after)
    return found


def _paths_in(data: Fields) -> list[str]:
    mounts = (data.get("container") or {}).get("mounts") or []
    keys = ("model", "drafter", "projector", "chat_template", "https_certificate", "https_key")
    named = [data.get(key) for key in keys] + [mount["source"] for mount in mounts]
    return [path for path in named if path]


def recipe_from_data(data: Mapping[str, Any], source: str) -> Recipe:
    """The recipe that this plain data describes. It may use `extends`; `source` names it in messages."""
    return _resolve(_data_layers(data, source))


def with_changes(recipe: Recipe, changes: Mapping[str, Any], source: str = "changes") -> Recipe:
    return _resolve([data_layer(changes, source)], recipe.to_data())


def encoders_of(recipe: Recipe) -> dict[Encoder, Recipe]:
    """The embedder and the reranker that the recipe has as add-ons, each as a recipe of its own."""
    encoders = {}
    for name, built_in in _ENCODER_RECIPES.items():
        if name in recipe.addons:
            own: Fields = {"model": recipe.addon_models.get(name), "image": recipe.addon_images.get(name)}
            own["threads"] = recipe.threads
            data = {"extends": built_in, "name": recipe.name} | {key: value for key, value in own.items() if value}
            encoders[name] = recipe_from_data(data, f"the add-on {name}")
    return encoders


def recipe_text(data: Mapping[str, Any]) -> str:
    return yamlio.dump({"version": 1} | dict(data))


def _data_layers(data: Mapping[str, Any], source: str) -> list[Layer]:
    return with_parents(data_layer({"name": name_from_file(str(data.get("extends", "")))} | dict(data), source))


def _engine_of(layers: Sequence[Layer], inherited: str | None = None) -> Engine:
    layer = next((layer for layer in reversed(layers) if "engine" in layer.data), layers[-1])
    name = str(layer.data.get("engine", inherited)).lower().replace(".", "").replace("-", "").strip()
    if name not in engine_folders():
        raise InputError(
            f"{layer.place(('engine',))}: the recipe names no known engine.",
            f"Start from a built-in recipe with `extends: NAME`, or set engine to {' or '.join(engine_folders())}.",
        )
    return engine_named(name)


def _resolve(layers: Sequence[Layer], inherited: Fields | None = None) -> Recipe:
    merged = inherited or {}
    engine = _engine_of(layers, merged.get("engine"))
    entries: dict[str, Fields] = merged.get("more_models") or {}
    built_in: Fields = {}
    for layer in layers:
        try:
            layer.data = _with_paths(_folded(layer.data, engine), layer.folder)
            entries = _entries_after(entries, layer, engine)
        except InputError as error:
            problem = error.findings[0]
            raise InputError(f"{layer.place(())}: {problem.cause}", problem.fix, evidence=problem.evidence) from None
        if engine.has("dialect") and isinstance(layer.data.get("flags"), dict):
            merged = merge(merged, engine.dialect.giving_way(built_in, merged, layer.data))
        merged = merge(merged, _outdated(merged, layer.data, engine) | layer.data)
        untouched = {key: merged[key] for key in built_in if key in merged and key not in layer.data}
        built_in = merged if layer.is_built_in else untouched
    if is_yes(merged.get("vision")) and "projector" in engine.keys and not merged.get("projector"):
        merged = merge(merged, {"projector": projector_beside(str(merged.get("model")))})
    recipe = _validated(merged | {"engine": engine.name, "more_models": entries or None}, layers, engine)
    for name in entries:
        _validated(member_data(recipe, name), [_entry_layer(layer, name) for layer in layers], engine)
    return recipe


def _entries_after(entries: dict[str, Fields], layer: Layer, engine: Engine) -> dict[str, Fields]:
    """`more_models` with this layer's. An entry keeps its None values, which take a shared setting away."""
    listed = layer.data.get("more_models", {})
    entries = {} if listed is None else dict(entries)
    for name, written in (listed or {}).items():
        if written is None:
            entries.pop(name, None)
            continue
        old, own = entries.get(name, {}), _with_paths(_folded(written, engine), layer.folder)
        if shared := [key for key in own if key not in MODEL_KEYS]:
            raise InputError(f"{shared[0]} cannot be set for the model {name} alone.", "Move that flag to the top.")
        if isinstance(own.get("flags"), dict) and isinstance(old.get("flags"), dict):
            own["flags"] = old["flags"] | own["flags"]
        entry = {key: value for key, value in old.items() if key not in outdated_by_model(old, own)} | own
        entries[name] = {key: value for key, value in entry.items() if value != {}}
    return entries


def _entry_layer(layer: Layer, name: str) -> Layer:
    own = (layer.data.get("more_models") or {}).get(name) or {}
    return Layer(own, lambda path: f"{layer.place(('more_models', name, *path))}: model {name}")


def _validated(data: Fields, layers: Sequence[Layer], engine: Engine) -> Recipe:
    recipe = validate(data, layers, engine.key_variable_of)
    if foreign := [key for key in ENGINE_KEYS if getattr(recipe, key) is not None and key not in engine.keys]:
        raise InputError.from_findings(_misplaced(key, engine, layers) for key in foreign)
    return recipe


def _misplaced(key: str, engine: Engine, layers: Sequence[Layer]) -> Finding:
    owners = " and ".join(other.name for other in all_engines() if key in other.keys)
    twins = [twin for twin in engine.keys if "cache_type" in twin and "cache_type" in key]
    why = f" {engine.lacks[key]}" if key in engine.lacks else ""
    return Finding(
        "error",
        f"{place_of((key,), layers)}: {key} is a setting of {owners}, and this recipe runs {engine.name}.{why}",
        f"Use {' and '.join(twins)}." if twins else "Remove it, or use a recipe of that engine.",
        code="wrong-engine",
    )


def _folded(data: Fields, engine: Engine) -> Fields:
    flags = data.get("flags", {})
    if not flags and not engine.has("dialect"):
        return data
    if isinstance(flags, list) and all(isinstance(word, str) for word in flags):
        flags = engine.dialect.read_flags(flags)
    if not isinstance(flags, dict):
        return data
    folded = engine.dialect.fold(flags)
    for field, value in folded.items():
        if field != "flags" and None not in (value, data.get(field)) and str(value) != str(data[field]):
            raise InputError(f"{field} is set both by its key and by an engine flag.", "Keep one of the two.")
    cleared = {flag: None for field, flag in engine.dialect.fields.items() if data.get(field) is not None}
    return folded | data | {"flags": cleared | folded["flags"]}


def _with_paths(data: Fields, folder: Path) -> Fields:
    data = dict(data)
    if isinstance(data.get("model"), str) and data["model"].strip():
        data = model_fields(data.pop("model"), folder) | data
    if isinstance(listed := data.get("addon_models"), dict):
        located = {name: model_fields(text, folder)["model"] for name, text in listed.items() if isinstance(text, str)}
        data["addon_models"] = listed | {name: model for name, model in located.items() if is_local_path(model)}
    if isinstance(data.get("drafter"), str) and data["drafter"].strip():
        located = model_fields(data.pop("drafter"), folder)
        data = {key: located[own] for key, own in DRAFTER_KEYS.items() if own in located} | data
    for key in ("chat_template", "compose_override", "https_certificate", "https_key"):
        if isinstance(data.get(key), str):
            data[key] = local_path(data[key], folder)
    projector = data.get("projector")
    if isinstance(projector, str) and not hub_gguf(projector) and ("/" in projector or (folder / projector).is_file()):
        data["projector"] = local_path(projector, folder)
    if isinstance(container := data.get("container"), dict) and isinstance(container.get("mounts"), list):
        mounts = [
            mount | {"source": local_path(mount["source"], folder)}
            if isinstance(mount, dict) and isinstance(mount.get("source"), str)
            else mount
            for mount in container["mounts"]
        ]
        data["container"] = container | {"mounts": mounts}
    return data


def _outdated(inherited: Fields, layer: Fields, engine: Engine) -> Fields:
    """Inherited fields that described something which this layer replaces, with what they become."""
    changes, old_image = outdated_by_model(inherited, layer), str(inherited.get("image", ""))
    if isinstance(image := layer.get("image"), str):
        if old_image and image.partition("@")[0] != old_image.partition("@")[0]:
            # Mirrors and rebuilds lose the version from the name; the one inherited is then the best guess.
            guess = inherited.get("engine_version") or engine.version_in(old_image)
            is_telling = engine.version_in(image) or image.startswith(engine.official_image)
            changes |= {"build": None, "build_ref": None}
            changes["engine_version"] = f"{str(guess).rstrip('?')}?" if guess and not is_telling else None
    elif (made := targets().get(str(layer.get("build")).lower())) and made.name != inherited.get("build"):
        changes |= {"image": made.tag_for(image_tag(old_image)), "engine_version": made.version, "build_ref": None}
    elif {"maker", "backend"} & layer.keys():
        changes |= _image_for_backend(inherited, layer, engine)
    if str(layer.get("maker") or inherited.get("maker")).lower() != str(inherited.get("maker")).lower():
        changes["backend"] = None
    return changes


def _image_for_backend(inherited: Fields, layer: Fields, engine: Engine) -> Fields:
    """The official image, in place of one that is built for another back end."""
    image, asked = str(inherited.get("image", "")), str(layer.get("backend") or "").lower()
    if not (maker := makers().get(str((inherited | layer).get("maker") or DEFAULT_MAKER).lower())):
        return {}
    backend = maker.backend_for(image, asked).name
    if backend_in(image) in (None, backend) or not (official := official_image(engine.name, backend)):
        return {}
    return {"image": official, "engine_version": None, "build": None, "build_ref": None}
