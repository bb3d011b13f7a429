"""A recipe for a model that has none."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from qwenstack.engines import engine_for
from qwenstack.engines.known_models import Variant
from qwenstack.engines.plan import ModelSource, situation_of
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.values import Fields
from qwenstack.facts.host import Gpu, Host
from qwenstack.facts.makers import makers
from qwenstack.facts.models.entries import Pick, entry_of
from qwenstack.loading import with_changes
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.candidates import StartingRecipe, candidates, cut_down
from qwenstack.sizing.choose import picks_for
from qwenstack.sizing.gpus import image_for, maker_for, precautions_for, usable_gpus
from qwenstack.sizing.room import room_on


def first_recipe(bare: Recipe, host: Host, models: ModelSource, preferences: Preferences) -> Fields:
    """What to start from: the built-in recipe that serves this very repository, or else the engine's plainest."""
    gpus = usable_gpus(host) if bare.uses_gpu else ()
    reach = maker_for(gpus, host) if "maker" not in preferences.held else {}
    if gpus and (pick := _pick_serving(bare.model, gpus, preferences)):
        weights = {"model": bare.model, "model_file": bare.model_file}
        pinned = {"revision": bare.revision} if bare.revision else {}
        return {"extends": pick.recipe, "sampling": preferences.aim.scored_by} | weights | pinned | reach
    if _beyond_engine(bare, gpus):
        gpus, reach = (), {}
    which = reach.get("container", {}) if gpus else {"gpus": "none"}
    situation = situation_of(with_changes(bare, reach | {"container": which}), room_on(host, preferences)[0], models)
    fields = engine_for(bare).sizing.starter(situation, preferences)
    return (
        fields
        | reach
        | {
            "model_context": situation.model.shape.context if situation.model else None,
            "container": fields.get("container", {}) | which,
        }
    )


def _pick_serving(repository: str, gpus: Sequence[Gpu], preferences: Preferences) -> Pick | None:
    """Only for a GGUF, as the recipes for checkpoints are written for one kind of machine."""
    entry = entry_of(repository)
    picks = picks_for(entry, gpus, preferences.aim) if entry and repository in entry.gguf else []
    return next((pick for pick in picks if repository in pick.repositories), None)


def _beyond_engine(recipe: Recipe, gpus: Sequence[Gpu]) -> list[str]:
    engine = engine_for(recipe)
    return [
        f"qwenstack does not run {engine.title} on the {gpu.name}. To use it, name a GGUF of this model."
        for gpu in gpus[:1]
        if gpu.maker and not makers()[gpu.maker].backends.keys() & engine.backends
    ]


def suited(
    recipe: Recipe,
    quants: Sequence[Variant],
    stored: Collection[str],
    host: Host,
    models: ModelSource,
    preferences: Preferences,
) -> Sizing:
    """Where nothing fits, it is the smallest quant, so that `fit` can say how much is lacking."""
    room, assumed = room_on(host, preferences) if recipe.uses_gpu else (host, _beyond_engine(recipe, usable_gpus(host)))
    fixed = image_for(recipe, host) if "image" not in preferences.held else Sizing()
    fixed += precautions_for(recipe, host) if "env" not in preferences.held else Sizing()
    situation = situation_of(with_changes(recipe, fixed.changes), room, models)
    found = candidates([StartingRecipe(situation, quants)], replace(preferences, at_any_speed=True), stored)
    if found:
        sizing, summary = found[0].sizing, f"It gets {found[0].summary}."
    else:
        smallest = min(quants, key=lambda quant: quant.size).changes if quants else {}
        context = (
            min(situation.model.shape.context, recipe.context or preferences.aim.wanted_context)
            if situation.model
            else recipe.context
        )
        changes = preferences.allowed(smallest | {"context": context})
        cut = cut_down(
            situation.with_fields(**changes), replace(preferences, held=preferences.held | {"model", "model_file"})
        )
        sizing = Sizing(changes | cut.sizing.changes, cut.sizing.reasons) if cut else Sizing(changes)
        summary = f"It gets {cut.summary}." if cut else "No setting was found with which it fits."
    return Sizing(fixed.changes | sizing.changes, (summary, *sizing.reasons, *assumed, *fixed.reasons))
