"""A recipe for a model that has none."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.engines.known_models import Variant
from qwenstack.engines.moves import USEFUL_CONTEXT
from qwenstack.engines.plan import ModelSource, Situation, situation_of
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.values import Fields
from qwenstack.facts.host import Gpu, Host
from qwenstack.facts.makers import makers
from qwenstack.loading import with_changes
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.candidates import Candidate, candidates, cut_down
from qwenstack.sizing.choose import image_for, maker_for, usable_gpus
from qwenstack.sizing.room import room_on
from qwenstack.sizing.shortlist import entry_serving


def first_recipe(bare: Recipe, host: Host, models: ModelSource, preferences: Preferences) -> Fields:
    """What to start from: the built-in recipe that serves this very repository, or else the engine's plainest."""
    gpus = usable_gpus(host) if bare.uses_gpu else ()
    reach = maker_for(gpus, host) if "maker" not in preferences.held else {}
    if entry := entry_serving(bare.model, gpus):
        weights = {"model": bare.model, "model_file": bare.model_file, "revision": bare.revision}
        return {"extends": entry.recipe_for(gpus), "sampling": preferences.aim.sampling} | weights | reach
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


def _beyond_engine(recipe: Recipe, gpus: Sequence[Gpu]) -> list[str]:
    engine = engine_for(recipe)
    return [
        f"qwenstack does not run {engine.title} on the {gpu.name}. To use it, name a GGUF of this model."
        for gpu in gpus[:1]
        if gpu.maker and not makers()[gpu.maker].backends.keys() & engine.backends
    ]


def _best(
    situation: Situation[Any], quants: Sequence[Variant], stored: Collection[str], preferences: Preferences
) -> list[Candidate]:
    """Whole layers go to the CPU only where no quant has room for a useful context without that."""
    found = candidates(situation, quants, preferences, stored)
    is_enough = found and (found[0].context >= USEFUL_CONTEXT or "context" in preferences.held)
    return found if is_enough else candidates(situation, quants, replace(preferences, at_any_speed=True), stored)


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
    image = image_for(recipe, host) if "image" not in preferences.held else Sizing()
    situation = situation_of(with_changes(recipe, image.changes), room, models)
    found = _best(situation, quants, stored, preferences)
    if found:
        sizing, summary = found[0].sizing, f"It gets {found[0].summary}."
    else:
        smallest = min(quants, key=lambda quant: quant.size).changes if quants else {}
        context = (
            min(situation.model.shape.context, recipe.context or preferences.aim.context)
            if situation.model
            else recipe.context
        )
        changes = preferences.allowed(smallest | {"context": context})
        cut = cut_down(
            situation.with_fields(**changes), replace(preferences, held=preferences.held | {"model", "model_file"})
        )
        sizing = Sizing(changes | cut.sizing.changes, cut.sizing.reasons) if cut else Sizing(changes)
        summary = f"It gets {cut.summary}." if cut else "No setting was found with which it fits."
    return Sizing(image.changes | sizing.changes, (summary, *sizing.reasons, *assumed, *image.reasons))
