"""The models behind one port, as one recipe with `more_models`."""

import re
from dataclasses import replace
from typing import Any

from qwenstack.engines.values import Fields
from qwenstack.errors import InputError
from qwenstack.findings import Finding
from qwenstack.importing.convert import Draft, alone, drafted, finished, image_for
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import OverLimit, Reading
from qwenstack.loading import recipe_from_data
from qwenstack.recipe.merging import merge, outdated_by_model
from qwenstack.recipe.schema import MODEL_KEYS, MOST_MODELS, Recipe

# Models that differ in one of these cannot share a container.
_THE_SERVER = ("engine", "image", "build", "maker", "backend", "extra_args")


def several_models(launches: list[FoundLaunch], reading: Reading) -> Fields:
    notes = {launch.label: list(launch.notes) for launch in launches}
    drafts = _sharing_a_container(launches, notes, reading)
    if len(drafts) > 1:
        drafts = _with_one_router(_with_distinct_names(drafts, notes, reading), reading)
    image = image_for(drafts, reading)
    models: dict[str, Fields] = {}
    for draft in drafts:
        with reading.aside(notes[draft.launch.label]):
            models[draft.launch.label] = finished(draft, image, reading)
    reading.notes += _said_once({label: notes[label] for label in models})
    first, *others = models.values()
    if not others:
        return alone(first)
    names = {model.get("name") for model in models.values()}
    data = first | _shared_settings(drafts, reading) | {"name": names.pop() if len(names) == 1 else None}
    data["more_models"] = {other["served_names"][0]: _entry(first, other) for other in others}
    return {key: data[key] for key in Recipe.model_fields if data.get(key) not in (None, {}, [])}


def _sharing_a_container(launches: list[FoundLaunch], notes: dict[str, list[Finding]], reading: Reading) -> list[Draft]:
    """The first model that can be imported, and those that can join it."""
    drafts: list[Draft] = []
    failures: list[InputError] = []
    apart: dict[str, list[str]] = {}
    for launch in launches:
        if len(drafts) == MOST_MODELS:
            apart.setdefault(f"a recipe holds {MOST_MODELS} models at most", []).append(launch.label)
            continue
        try:
            with reading.aside(notes[launch.label]):
                draft = drafted(launch, reading)
            recipe_from_data({"image": "any"} | draft.data, reading.source)
        except OverLimit:
            raise
        except InputError as failure:
            failures.append(failure)
            problem = failure.findings[0]
            reading.note(f"Left out the model {launch.label}. {problem.cause}", problem.fix, code="model-lost")
            continue
        if drafts and (reason := _why_apart(drafts[0], draft)):
            apart.setdefault(reason, []).append(launch.label)
        else:
            drafts.append(draft)
    if not drafts:
        raise failures[0]
    for reason, labels in apart.items():
        fix = f"`--pick {labels[0]}` imports that one as a stack of its own."
        reading.note(f"Left out {', '.join(labels)}: {reason}.", fix, code="model-lost")
    return drafts


def _why_apart(first: Draft, other: Draft) -> str | None:
    engine = first.launch.importer.engine
    if "more_models" not in engine.keys:
        return f"{engine.title} serves one model, and that is {first.launch.label}"
    if key := next((key for key in _THE_SERVER if first.data.get(key) != other.data.get(key)), None):
        return f"a stack's models share one `{key}`, which is that of {first.launch.label}"
    return None


def _with_distinct_names(drafts: list[Draft], notes: dict[str, list[Finding]], reading: Reading) -> list[Draft]:
    """The router wants a plain first name, and no name twice."""
    used = {draft.launch.label for draft in drafts}
    renamed = []
    for draft in drafts:
        label, *aliases = draft.data["served_names"]
        plain = re.sub(r"[^\w./+@ -]+", "-", label)
        names = list(dict.fromkeys([plain, label, *(alias for alias in aliases if alias not in used)]))
        if plain != label:
            with reading.aside(notes[draft.launch.label]):
                reading.note(f"It is listed as {plain}, and answers to {label} too.", severity="info")
        used.update(names)
        renamed.append(replace(draft, data=draft.data | {"served_names": names}))
    return renamed


def _with_one_router(drafts: list[Draft], reading: Reading) -> list[Draft]:
    """Flags about the port cannot differ between models, so the first model's hold for all."""
    importer, first = drafts[0].launch.importer, drafts[0].data.get("flags", {})
    shared = {name: value for name, value in first.items() if importer.is_about_the_port(name)}
    aligned = []
    for draft in drafts:
        flags = draft.data.get("flags", {})
        own = {name: value for name, value in flags.items() if not importer.is_about_the_port(name)}
        for name in (name for name in flags | shared if name not in own and flags.get(name) != shared.get(name)):
            cause = f"--{name} cannot differ between models, so it is as for {drafts[0].launch.label}."
            reading.note(cause, severity="info")
        aligned.append(replace(draft, data=draft.data | {"flags": own | shared}))
    return aligned


def _said_once(notes: dict[str, list[Finding]]) -> list[Finding]:
    """A note that holds for only some of the models names them."""
    owners: dict[Finding, list[str]] = {}
    for label, own in notes.items():
        for note in dict.fromkeys(own):
            owners.setdefault(note, []).append(label)
    return [
        note if len(labels) == len(notes) else replace(note, cause=f"Model {', '.join(labels)}: {note.cause}")
        for note, labels in owners.items()
    ]


def _shared_settings(drafts: list[Draft], reading: Reading) -> Fields:
    """What belongs to the container. Variables are the first model's, so that another's choice of cards binds none."""
    envs = [draft.data.get("env", {}) for draft in drafts]
    containers = [merge(draft.data.get("container", {}), {"mounts": None}) for draft in drafts]
    container = {key: value for each in reversed(containers) for key, value in each.items()}
    _note_differing("env", envs, envs[0], reading)
    _note_differing("container", containers, container, reading)
    return {
        "container": merge(container, {"mounts": _mounts(drafts, reading) or None}),
        "pass_env": list(dict.fromkeys(name for draft in drafts for name in draft.data.get("pass_env", []))),
        "require_api_key": any(draft.data.get("require_api_key") for draft in drafts) or None,
    }


def _note_differing(section: str, given: list[Fields], shared: Fields, reading: Reading) -> None:
    keys = dict.fromkeys(key for each in given for key in each if any(one.get(key) != each[key] for one in given))
    if kept := [f"{key}: {shared.get(key, 'unset')}" for key in keys]:
        reading.note(
            f"The models differed in `{section}`, and now all have {', '.join(kept)}.",
            "If a model needs its own, import it with --pick as a stack of its own.",
        )


def _mounts(drafts: list[Draft], reading: Reading) -> list[dict[str, Any]]:
    """Every model's, less the volumes that only held another model's own files."""
    taken = {target for draft in drafts for target in draft.taken}
    mounts: dict[str, dict[str, Any]] = {}
    for draft in drafts:
        named = str([draft.data.get(key) for key in ("flags", "env", "extra_args")])
        for mount in draft.data.get("container", {}).get("mounts", []):
            target = mount["target"]
            if target in taken and target not in named:
                continue
            if mounts.setdefault(target, mount)["source"] != mount["source"]:
                cause = f"Model {draft.launch.label} needs {mount['source']} at {target}, where another has its own."
                reading.note(cause, "Mount it elsewhere, and change that model's flag.", severity="error")
    return list(mounts.values())


def _entry(first: Fields, other: Fields) -> Fields:
    """The settings in which a model differs from the first. None takes one of the first's away."""
    own = {key: other[key] for key in MODEL_KEYS if key in other and key != "served_names"}
    inherited = merge(first, outdated_by_model(first, own) | {"served_names": None})
    entry = _changes({key: inherited[key] for key in MODEL_KEYS if key in inherited} | {"flags": None}, own)
    entry["flags"] = _changes(first.get("flags", {}), other.get("flags", {}))
    entry["served_names"] = other["served_names"][1:]
    # An entry cannot be empty, and reads best when it names its model.
    return {"model": other["model"]} | {
        key: entry[key] for key in Recipe.model_fields if entry.get(key, {}) not in ({}, [])
    }


def _changes(old: Fields, new: Fields) -> Fields:
    return {key: new.get(key) for key in new | old if new.get(key) != old.get(key)}
