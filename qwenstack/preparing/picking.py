"""Recipes that nobody wrote: for a host, when none is named, and for a model that is named in a recipe's place."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qwenstack.engines import engine_for
from qwenstack.engines.values import Fields
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.hub.lookup import models_for
from qwenstack.hub.offer import Scaled, offer_of
from qwenstack.hub.stored import find_stored
from qwenstack.loading import load_recipe, with_changes
from qwenstack.preparing.hosts import Hardware
from qwenstack.progress import Report
from qwenstack.recipe.layers import as_stack_name, setting_layer
from qwenstack.recipe.locations import model_title
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.any_model import first_recipe, suited
from qwenstack.sizing.choose import choose
from qwenstack.sizing.room import with_desktop_settled
from qwenstack.state.stacks import load_record, stored_names

_PICKED = "Picked for this host"
_UNSIZED = {"unknown-architecture", "model-remote"}


def picked(
    model: str | Path | None,
    settings: Sequence[str],
    flags: Sequence[str],
    target: Hardware | None,
    name: str | None,
    report: Report,
) -> Fields:
    """Recipe data, to which the caller applies the settings and flags."""
    if model is None:
        return _for_host(target or Hardware(), name, report)
    return _for_model(str(model).strip(), settings, flags, target or Hardware(), name, report)


def _for_host(target: Hardware, name: str | None, report: Report) -> Fields:
    if kept := _earlier_pick(target, name, _PICKED, report):
        return kept.to_data()
    host = target.host(name)
    choice = choose(host, models_for(host, ask_hub=False), target.preferences())
    report("\n".join([f"Picked {choice.extends}.", *(f"  {line}".rstrip() for line in choice.lines())]))
    return {"extends": choice.extends, "description": _PICKED} | choice.changes


def _for_model(
    model: str, settings: Sequence[str], flags: Sequence[str], target: Hardware, name: str | None, report: Report
) -> Fields:
    """Sized around what the settings and flags hold fixed."""
    offer = offer_of(model)
    title = model_title(offer.recipe.model)
    name = name or as_stack_name(title) or "model"
    description = f"{_PICKED}: {title}" + f", {offer.recipe.model_file}" * bool(offer.is_one_file)
    kept = _earlier_pick(target, name, description, lambda _: None)
    if kept and kept.model == offer.recipe.model and load_recipe(kept.to_data(), settings, flags) == kept:
        report(_keeping(name))
        return kept.to_data()

    bare = load_recipe(offer.recipe.to_data(), settings, flags)
    host = target.host(name, needs_gpus=bare.uses_gpu)
    preferences = replace(
        with_desktop_settled(target.preferences(), host), held=_keys_set_by(settings, flags, offer.recipe)
    )
    models = Scaled(offer, models_for(host))
    named = {"name": name, "description": description, "served_names": [title.lower().replace(",", "-")]}
    first = first_recipe(bare, host, models, preferences)
    data = (first if "extends" in first else offer.recipe.to_data() | first) | named
    recipe = load_recipe(data, settings, flags)
    serving = f"{title} runs on {engine_for(recipe).title}, {'with' if recipe.uses_gpu else 'without'} a GPU."
    try:
        models.of(recipe)
    except QwenstackError as error:
        if error.findings[0].code not in _UNSIZED:
            raise
        fix = "The engine sizes it by itself. If memory runs out, shorten it with --set context=4096."
        report(f"{serving}\n{Finding('warning', error.findings[0].cause, fix, code='not-sized')}")
        return data
    quants = [] if preferences.held & {"model", "model_file"} else offer.variants
    stored = [quant.name for quant in quants if find_stored(recipe.model_copy(update=quant.changes))]
    sizing = suited(recipe, quants, stored, host, models, preferences)
    report("\n  ".join([serving, *sizing.reasons]))
    return with_changes(load_recipe(data), sizing.changes).to_data()


def _earlier_pick(target: Hardware, name: str | None, description: str, report: Report) -> Recipe | None:
    """Free memory varies, and a second `up` must change nothing."""
    if target.gpus or target.ram or target.aim or target.desktop is not None:
        return None
    from qwenstack.runtime.daemon import current_key

    with suppress(QwenstackError):
        for stored in stored_names(key := current_key()):
            recipe = load_record(key, stored) if name in {None, stored} else None
            if recipe and recipe.description == description:
                report(_keeping(stored))
                return recipe
    return None


def _keeping(stack: str) -> str:
    return f"Keeping {stack}, which was picked earlier. To pick again: qwenstack down {stack}"


def _keys_set_by(settings: Sequence[str], flags: Sequence[str], recipe: Recipe) -> frozenset[str]:
    engine = engine_for(recipe)
    keys = {key for setting in settings for key in setting_layer(setting).data}
    return frozenset((keys | engine.dialect.fold(engine.dialect.read_flags(flags)).keys()) - {"flags"})
