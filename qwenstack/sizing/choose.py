"""Chooses a model, a quant and their settings for a host, among the models whose data files offer a pick."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.engines.known_models import known_quants
from qwenstack.engines.plan import ModelSource, situation_of
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.errors import InputError
from qwenstack.facts.aims import Aim
from qwenstack.facts.catalogs import added_catalogs
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.makers import makers
from qwenstack.facts.models.entries import ModelEntry, Pick, entries_in, model_entries
from qwenstack.facts.setups import public_setups
from qwenstack.images.compatibility import cuda_findings, foreseen_findings
from qwenstack.loading import load_recipe, with_changes
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.candidates import Candidate, StartingRecipe, candidates, cut_down
from qwenstack.sizing.choice import Choice, RankedModel, merit_of
from qwenstack.sizing.gpus import arrangements, image_for, maker_for, precautions_for, untried, usable_gpus
from qwenstack.sizing.room import room_on, with_desktop_settled

_DEMO, _SPARK = "cpu-demo", "gb10-nvfp4"
_TOO_SMALL = "No model for this GPU fits the memory that is free, with room to spare"
_MODELS_SHOWN = 3
_SOLD_AS_MORE = 0.94
"""A card has a little less memory than it is sold with."""

_recipe_in = cache(load_recipe)


def choose(
    host: Host,
    models: ModelSource,
    preferences: Preferences = Preferences(),  # noqa: B008 - it is frozen
    *,
    among: Sequence[ModelEntry] | None = None,
    row: int = 1,
) -> Choice:
    """Rank the models that this host can run, and take that `row` of the table."""
    entries = [entry for entry in (model_entries() if among is None else among) if entry.picks]
    gpus, preferences = usable_gpus(host), with_desktop_settled(preferences, host)
    # A large download for the CPU would be a poor answer to a GPU that only could not be seen.
    if not gpus and (host.gpu_problem or host.gpus):
        return _only_row(_demo(host, models, _why_no_card(host)), row)
    room, assumed = room_on(replace(host, gpus=gpus), preferences)
    options = _ranked(entries, host, room, models, preferences)
    if not options and gpus and gpus[0].is_gb10:  # other work holds the memory, and a pick for the CPU would hide that
        reason = f"{_TOO_SMALL} ({host.describe()}), so {_SPARK} starts only once more is."
        return _only_row(Choice(_SPARK, {}, (reason,)), row)
    if not options and gpus:
        room, assumed = room_on(replace(host, gpus=()), preferences)
        options = _ranked(entries, host, room, models, preferences)
        gpus, assumed = (), [f"{_TOO_SMALL}, so this one runs on the CPU.", *assumed]
    if not options:
        return _only_row(_demo(host, models, f"No larger model fits {host.describe()}"), row)
    _check_row(row, len(options))
    taken = options[row - 1]
    found = taken.candidate
    first = f"For {preferences.aim.name} on {host.describe()}: {taken.entry.title}, with {found.summary}."
    reasons = (first, *_origin(taken.entry), *taken.reasons, *assumed, *untried(gpus))
    others = tuple(setup for setup in public_setups() if setup.suits(host))
    return Choice(taken.extends, taken.changes, reasons, tuple(options), row, others)


def picks_for(entry: ModelEntry, gpus: Sequence[Gpu], aim: Aim) -> list[Pick]:
    """For each engine, the pick that is written for the most memory that these GPUs have."""
    hosts = "cpu" if not gpus else "spark" if gpus[0].is_gb10 else "gpus"
    offered = [pick for pick in entry.picks if pick.hosts == hosts and aim.name in pick.aims]
    memory = sum(gpu.memory_total or 0 for gpu in gpus) / _SOLD_AS_MORE / GIB
    by_engine: dict[str, Pick] = {}
    for pick in sorted(offered, key=lambda pick: pick.gib):
        engine = _recipe_named(pick.recipe).engine
        if engine not in by_engine or pick.gib <= memory:
            by_engine[engine] = pick
    return list(by_engine.values())


def _recipe_named(name: str) -> Recipe:
    return _recipe_in(named_recipes()[name])


def _origin(entry: ModelEntry) -> list[str]:
    owners = (catalog for catalog in added_catalogs() if entry in entries_in(catalog).values())
    return [f"Its scores, sizes and settings are from the catalog {catalog.name}." for catalog in owners]


def _ranked(
    entries: Sequence[ModelEntry], host: Host, room: Host, models: ModelSource, preferences: Preferences
) -> list[RankedModel]:
    """The best form of each of the best models, and another quant of the winner."""
    scored_by = preferences.aim.scored_by
    found: list[list[RankedModel]] = []
    for entry in sorted(entries, key=lambda entry: -entry.scores[scored_by].value):
        proven = [forms[0].merit for forms in found if forms[0].is_proven]
        if len(found) >= _MODELS_SHOWN and proven and max(proven) > merit_of(entry.scores[scored_by]):
            break
        if forms := _forms_of(entry, host, room, models, preferences):
            found.append(forms)
    if not any(forms[0].is_proven for forms in found):
        return []
    winner = max(found, key=lambda forms: (forms[0].is_proven, forms[0].merit))
    others = sorted((forms[0] for forms in found if forms is not winner), key=lambda option: -option.merit)
    return [*winner[:2], *others[: _MODELS_SHOWN - 1]]


def _forms_of(
    entry: ModelEntry, host: Host, room: Host, models: ModelSource, preferences: Preferences
) -> list[RankedModel]:
    aim = preferences.aim
    starts = [
        start
        for gpus in arrangements(room.gpus) or [()]
        for pick in picks_for(entry, gpus, aim)
        for start in _starts(entry, pick, maker_for(gpus, host), room, models, aim)
    ]
    needs_whole = any(pick.needs_whole for pick in picks_for(entry, room.gpus, aim))
    suits_cpu = any(pick.hosts == "cpu" for pick in entry.picks)  # then some of its layers may run there too
    spilling = replace(preferences, at_any_speed=suits_cpu)
    found = candidates(starts, replace(preferences, may_spill=False)) if needs_whole else []
    return [
        RankedModel(entry, entry.scores[aim.scored_by], each, _changes(each), not (needs_whole and each.sizing.spills))
        for each in found or candidates(starts, spilling)
    ]


def _starts(
    entry: ModelEntry, pick: Pick, reach: dict[str, Any], room: Host, models: ModelSource, aim: Aim
) -> Iterator[StartingRecipe]:
    """The pick's recipe with this model in it, if its engine can run on these GPUs without a known risk."""
    base = _recipe_named(pick.recipe)
    if "maker" in reach and not makers()[reach["maker"]].backends.keys() & engine_for(base).backends:
        return
    quants = [quant for repository in pick.repositories for quant in known_quants(repository)]
    served = {"served_names": [entry.title.lower()], "model_context": entry.shape.context, "sampling": aim.scored_by}
    sizing = Sizing(quants[0].changes | served | reach)
    for suited in (image_for, precautions_for):
        sizing += suited(with_changes(base, sizing.changes), room)
    recipe = with_changes(base, sizing.changes)
    if not foreseen_findings(recipe, room) and (recipe.build or not cuda_findings(recipe, room)):
        yield StartingRecipe(situation_of(recipe, room, models), quants, pick.recipe, sizing)


def _changes(found: Candidate) -> dict[str, Any]:
    base = _recipe_named(found.start.extends)
    changes = (found.start.sizing + found.sizing).changes
    if "flags" in changes:
        flags = {name: value for name, value in changes["flags"].items() if base.flags.get(name) != value}
        changes = changes | {"flags": flags or base.flags}
    # Another model clears what the recipe says of its own.
    kept = {"model_file", "model_context", "served_names"} if changes["model"] != base.model else set()
    return {key: value for key, value in changes.items() if key in kept or value != getattr(base, key)}


def _why_no_card(host: Host) -> str:
    if host.gpu_problem:
        return f"The GPUs could not be listed ({host.gpu_problem})"
    return f"No built-in recipe is made for {host.gpus[0].name}"


def _demo(host: Host, models: ModelSource, why: str) -> Choice:
    cut = cut_down(situation_of(load_recipe(_DEMO), host, models), Preferences())
    sizing = cut.sizing if cut else Sizing()
    return Choice(_DEMO, sizing.changes, (f"{why}, so it gets a small model on the CPU.", *sizing.reasons))


def _only_row(choice: Choice, row: int) -> Choice:
    _check_row(row, 1)
    return choice


def _check_row(row: int, rows: int) -> None:
    if not 1 <= row <= rows:
        has = "one row" if rows == 1 else f"{rows} rows"
        raise InputError(f"There is no row {row}: the table for this host has {has}.", "Leave --pick out to see it.")
