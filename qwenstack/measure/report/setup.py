"""What a run measured, in the terms in which people compare results, and how several runs differ."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from qwenstack.engines import engine_folders, engine_named
from qwenstack.recipe.schema import is_local_path
from qwenstack.redaction import MASK, is_secret_name
from qwenstack.state.runs import Run, Subject

_QUANTISATION = re.compile(
    r"(?<![a-z0-9])(?:(?:UD-)?[IT]?Q\d(?:_[A-Z0-9]{1,3})+|(?:NV|MX)?FP[48]|BF16|FP?(?:16|32)|AWQ|GPTQ|INT[48]|W\dA\d\d?|\dbit)"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)
# The recipe keys that a line of the set-up sums up.
_SUMMED_UP = {
    "model file": ("model", "model_file", "revision", "served_names"),
    "engine": ("engine", "engine_version", "image", "build", "build_ref"),
    "hardware": (),
}
_MOST_IN_A_LEGEND = 3


def setup_of(subject: Subject) -> dict[str, str]:
    """What the server did not tell is taken from the recipe. What nobody knows is empty."""
    recipe = subject.recipe or {}
    file = _model_file(subject.model_file, recipe)
    return {
        "model file": file,
        "quantisation": " ".join(dict.fromkeys(word.upper() for word in _QUANTISATION.findall(file))),
        "engine": _engine(subject.engine, recipe),
        "hardware": _hardware(subject.host or {}),
    }


def _model_file(told: str, recipe: Mapping[str, Any]) -> str:
    """A Hub id or a file's name, never a folder above it."""
    model, file = str(recipe.get("model") or ""), str(recipe.get("model_file") or "")
    if told.lower().endswith(".gguf"):
        file = told
    elif not model:
        model = told
    if cached := re.search(r"models--([^/]+?)--([^/]+)", model):
        model, file = f"{cached[1]}/{cached[2]}", file or (model if model.lower().endswith(".gguf") else "")
    name = PurePosixPath(file).name
    if is_local_path(model):
        return PurePosixPath(model).name if model.lower().endswith(".gguf") else name or PurePosixPath(model).name
    return ":".join(filter(None, [model, name]))


def _engine(told: str, recipe: Mapping[str, Any]) -> str:
    """Both versions if they disagree: a tag may have moved, but a build from a shallow clone calls itself b1."""
    if str(recipe.get("engine")) not in engine_folders():
        return told
    engine = engine_named(recipe["engine"])
    version = recipe.get("engine_version") or engine.version_in(str(recipe.get("image")))
    if not told:
        return f"{engine.title} {version or 'of unknown version'}"
    if not version or str(version).rstrip("?") in told:
        return told
    return f"{engine.title} {version} (reports {told.removeprefix(engine.title).strip()})"


def _hardware(host: Mapping[str, Any]) -> str:
    parts = [host.get("summary"), host.get("cores") and f"{host['cores']} cores"]
    return ", ".join(map(str, filter(None, [*parts, host.get("driver") and f"driver {host['driver']}"])))


def differing_settings(runs: list[Run]) -> dict[str, dict[str, str]]:
    """Each recipe key that is not the same in all runs with a recipe, and its value by run id."""
    recipes = {run.id: _flat(run.subject.recipe) for run in runs if run.subject.recipe}
    keys = sorted({key for recipe in recipes.values() for key in recipe} - {"name", "description"})
    values = {key: {run: recipe.get(key, "-") for run, recipe in recipes.items()} for key in keys}
    return {key: by_run for key, by_run in values.items() if len(set(by_run.values())) > 1}


def legends(runs: list[Run]) -> dict[str, str]:
    """By run id: the run's name, and what sets it apart from the others."""
    setups = {run.id: setup_of(run.subject) for run in runs}
    facts = [fact for fact in _SUMMED_UP if len({setup[fact] for setup in setups.values()} - {""}) > 1]
    unsaid = {"port", "bind", *(key for fact in facts for key in _SUMMED_UP[fact])}
    settings = {key: by_run for key, by_run in differing_settings(runs).items() if key not in unsaid}
    # The setting with the most values tells the most runs apart.
    keys = sorted(settings, key=lambda key: -len(set(settings[key].values())))
    named = {}
    for run in runs:
        words = [setups[run.id][fact] for fact in facts if setups[run.id][fact]]
        values = [(key, settings[key][run.id]) for key in keys if run.id in settings[key]]
        words += [f"{key} unset" if value == "-" else f"{key}={value}" for key, value in values]
        if len(words) > _MOST_IN_A_LEGEND:
            words[_MOST_IN_A_LEGEND:] = [f"{len(words) - _MOST_IN_A_LEGEND} more"]
        if run.kind == "native":
            words.append("native benchmark")
        named[run.id] = f"{run.subject.name}{': ' if words else ''}{', '.join(words)} ({run.id})"
    return named


def _flat(data: object, path: str = "") -> dict[str, str]:
    if not isinstance(data, dict):
        return {path: MASK if is_secret_name(re.sub(r"\W", "_", path)) else str(data)}
    return {key: text for name, item in data.items() for key, text in _flat(item, f"{path}.{name}".lstrip(".")).items()}
