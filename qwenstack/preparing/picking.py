"""Recipes that nobody wrote: for a host, when none is named, and for a model that is named in a recipe's place."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qwenstack.engines import engine_for
from qwenstack.engines.known_models import known_quants
from qwenstack.engines.values import Fields
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.models.entries import entries_named, entry_of
from qwenstack.facts.models.gguf_names import quant_in
from qwenstack.findings import Finding
from qwenstack.hub.lookup import models_for
from qwenstack.hub.offer import Scaled, offer_of
from qwenstack.hub.stored import find_stored
from qwenstack.hub.task import task_fields
from qwenstack.images.new_enough import new_enough
from qwenstack.loading import load_recipe, with_changes
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.identity import in_place_of, new_pick_name, recipe_data, stored_pick
from qwenstack.preparing.published import published_for
from qwenstack.progress import Report
from qwenstack.recipe.default import PICKED_FOR_HOST
from qwenstack.recipe.layers import as_stack_name, setting_layer
from qwenstack.recipe.locations import is_short_name, model_title
from qwenstack.recipe.merging import merge
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.any_model import first_recipe, suited
from qwenstack.sizing.choice import licence_notice
from qwenstack.sizing.choose import choose
from qwenstack.sizing.room import with_desktop_settled

_UNSIZED = {"unknown-architecture", "model-remote"}
_NOT_FOR_ENCODERS = {"context", "ubatch_size", "drafting", "speculative_tokens", "vision"}
"""The search would suit these to a long conversation."""
_TASK_NOTES = {"chat": [], "embed": ["It embeds, at /v1/embeddings."], "rerank": ["It reranks, at /v1/rerank."]}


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
    earlier = stored_pick(name)
    if earlier and not target.steers:
        report(_keeping(earlier.name))
        return earlier.to_data()
    name = name or (earlier.name if earlier else new_pick_name())
    host = target.host(name)
    choice = choose(host, models_for(host, ask_hub=False), target.preferences())
    report("\n".join([f"Picked {choice.extends}.", *(f"  {line}".rstrip() for line in choice.lines())]))
    return in_place_of(earlier, {"name": name, "picked_for": PICKED_FOR_HOST} | recipe_data(choice), report)


def _repository_named(name: str, target: Hardware, stack: str | None) -> str:
    """The Hub id that a short name such as qwen3.8:27b stands for. Of several, it is the best for this host."""
    quant, entries = quant_in(name), entries_named(name)
    if quant:
        holders = [each for entry in entries for each in entry.gguf if _has_quant(each, quant)]
        repositories = [each for entry in entries for each in entry.gguf]
        return f"{(holders or repositories or entries[0].repositories)[0]}:{quant}"
    if any(entry.picks for entry in entries):
        host = target.host(stack)
        options = choose(host, models_for(host, ask_hub=False), target.preferences(), among=entries).options
        if options:
            return options[0].candidate.situation.recipe.model
        entries = [min((entry for entry in entries if entry.picks), key=lambda entry: entry.shape.parameters)]
    if len(entries) > 1:
        listed = ", ".join(entry.title.lower() for entry in entries)
        raise InputError(f"{name} may mean {len(entries)} models.", f"Name one of them: {listed}.")
    return entries[0].repositories[0]


def _has_quant(repository: str, quant: str) -> bool:
    return any(quant_in(each.name).lower().endswith(quant.lower()) for each in known_quants(repository))


def _for_model(
    model: str, settings: Sequence[str], flags: Sequence[str], target: Hardware, name: str | None, report: Report
) -> Fields:
    """Sized around what the settings and flags hold fixed."""
    if is_short := is_short_name(model):
        name = name or as_stack_name(model)
        earlier = stored_pick(name)
        # Free memory varies, and the same name must not come to mean another model.
        is_same = earlier and not target.steers and entry_of(earlier.model) in entries_named(model)
        model = earlier.model if earlier and is_same else _repository_named(model, target, name)
    offer = offer_of(model)
    title = model_title(offer.recipe.model)
    name = name or as_stack_name(title) or "model"
    asked = f"{title}, {offer.recipe.model_file}" if offer.is_one_file else title
    earlier = stored_pick(name)
    is_same = earlier and not target.steers and (earlier.picked_for, earlier.model) == (asked, offer.recipe.model)
    if earlier and is_same and load_recipe(earlier.to_data(), settings, flags) == earlier:
        report(_keeping(name, f" {model}"))
        return earlier.to_data()

    task = task_fields(load_recipe(offer.recipe.to_data(), settings, flags), ask_hub=True)
    bare = load_recipe(offer.recipe.to_data() | task, settings, flags)
    host = target.host(name, needs_gpus=bare.uses_gpu)
    held = _keys_set_by(settings, flags, offer.recipe) | (set() if bare.served_task == "chat" else _NOT_FOR_ENCODERS)
    preferences = replace(with_desktop_settled(target.preferences(), host), held=held)
    models = Scaled(offer, models_for(host))
    served = entry.title if is_short and (entry := entry_of(bare.model)) else title
    named = {"name": name, "picked_for": asked, "served_names": [served.lower().replace(",", "-")]}
    first = first_recipe(bare, host, models, preferences)
    data = (first if "extends" in first else offer.recipe.to_data() | first) | named
    published, oldest = published_for(bare)
    data = merge(merge(data, task), published.changes)
    recipe = load_recipe(data, settings, flags)
    serving = f"{title} runs on {engine_for(recipe).title}, {'with' if recipe.uses_gpu else 'without'} a GPU."
    serving = "\n  ".join([serving, *_TASK_NOTES[recipe.served_task], *published.reasons])
    if not preferences.held & {"image", "build"}:
        newer = new_enough(recipe, host, models, oldest)
        data, serving = data | newer.changes, "\n  ".join([serving, *newer.reasons])
        recipe = load_recipe(data, settings, flags)
    try:
        models.of(recipe)
    except QwenstackError as error:
        if error.findings[0].code not in _UNSIZED:
            raise
        fix = "The engine sizes it by itself. If memory runs out, shorten it with --set context=4096."
        warning = Finding("warning", error.cause, fix, code="not-sized")
        report(f"{serving}\n{warning}" if recipe.served_task == "chat" else serving)  # an encoder has no long context
        return in_place_of(earlier, data, report)
    quants = [] if preferences.held & {"model", "model_file"} else offer.variants
    stored = [quant.name for quant in quants if find_stored(recipe.model_copy(update=quant.changes))]
    sizing = suited(recipe, quants, stored, host, models, preferences)
    report("\n  ".join([serving, *sizing.reasons, *licence_notice(entry_of(recipe.model))]))
    return in_place_of(earlier, with_changes(load_recipe(data), sizing.changes).to_data(), report)


def _keeping(stack: str, model: str = "") -> str:
    return f"Keeping {stack}, which was picked earlier. To pick again: qwenstack up{model} --for coding"


def _keys_set_by(settings: Sequence[str], flags: Sequence[str], recipe: Recipe) -> frozenset[str]:
    engine = engine_for(recipe)
    keys = {key for setting in settings for key in setting_layer(setting).data}
    return frozenset((keys | engine.dialect.fold(engine.dialect.read_flags(flags)).keys()) - {"flags"})
