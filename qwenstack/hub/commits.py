"""Ties a recipe's models to commits, so that an engine loads those files and never asks the Hub."""

import os
import re
from collections.abc import Callable

from qwenstack.compose.fetch import own_cache
from qwenstack.compose.names import MODELS_VARIABLE
from qwenstack.engines import engine_for
from qwenstack.engines.weights import is_pinned, loads_gguf
from qwenstack.errors import InputError
from qwenstack.hub.stored import find_stored
from qwenstack.loading import encoders_of
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.locations import address_of, is_commit
from qwenstack.recipe.members import members, with_companions
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import host_home

_HUB_ID = re.compile(r"(?<![\w./-])\w[\w.-]*/[\w.-]+(?![\w./-])")


def hub_models(recipe: Recipe) -> list[Recipe]:
    """One plain recipe for each model, drafter, borrowed projector and encoder that comes from the Hub."""
    return [member for member in all_weights(recipe) if member.model_is_on_hub]


def all_weights(recipe: Recipe) -> list[Recipe]:
    return [*with_companions(recipe), *encoders_of(recipe).values()]


def source_of(model: Recipe) -> tuple[str, str | None, str | None]:
    """What says which files a model is."""
    return model.model, model.model_file, model.revision


def at_commit(model: Recipe, commit: str, names: list[str]) -> Recipe:
    """The model at this commit, of which it needs these files."""
    file = names[0] if loads_gguf(model) else model.model_file
    projector = model.projector or (names[-1] if model.vision and loads_gguf(model) else None)
    return model.model_copy(update={"revision": commit, "model_file": file, "projector": projector})


def with_each_model(recipe: Recipe, settle: Callable[[Recipe], Recipe]) -> Recipe:
    """The recipe with the revision and the file that `settle` gives each of its Hub models."""

    def changes(member: Recipe) -> dict[str, str | None]:
        model = settle(member) if member.model_is_on_hub else member
        fields = {"revision": model.revision, "model_file": model.model_file}
        if member.vision:
            fields["projector"] = member.projector or model.projector
        if (borrowed := borrowed_projector(member)) and is_pinned(borrowed := settle(borrowed)):
            fields["projector"] = address_of(borrowed)
        if (drafter := drafter_of(member)) and drafter.model_is_on_hub:
            drafter = settle(drafter)
            fields |= {"drafter_revision": drafter.revision, "drafter_file": drafter.model_file}
        return fields

    first, *others = map(changes, members(recipe))
    # Every entry gets these fields, or it would inherit the first model's.
    entries = {name: own | new for (name, own), new in zip((recipe.more_models or {}).items(), others, strict=True)}
    encoders = {name: settle(encoder) for name, encoder in encoders_of(recipe).items() if not encoder.model_is_local}
    pinned = {name: address_of(encoder) for name, encoder in encoders.items() if is_pinned(encoder)}
    more = {"more_models": entries or recipe.more_models, "addon_models": recipe.addon_models | pinned}
    return recipe.model_copy(update=first | more)


def as_before(recipe: Recipe, asked: Recipe, ran: Recipe) -> Recipe:
    """Give each model that was `asked` for earlier too the commit at which it `ran`."""
    earlier = {source_of(old): pinned for old, pinned in zip(all_weights(asked), all_weights(ran), strict=True)}
    return with_each_model(recipe, lambda model: earlier.get(source_of(model), model))


def as_stored(model: Recipe) -> Recipe:
    """The model at the commit that this machine's cache holds, if it holds one."""
    stored = find_stored(model)
    return at_commit(model, stored.commit, stored.names) if stored else model


def model_variables(recipe: Recipe, daemon: Daemon) -> dict[str, str]:
    """The Compose variables that lead the engine to the recipe's stored models, and keep it from the Hub."""
    if not (models := hub_models(recipe)):
        return {}
    if daemon.is_local:
        folders = {str(stored.folder) for model in models if (stored := find_stored(model))}
    else:
        folders = {folder_on_host(recipe, daemon)}
    if len(folders) > 1:
        cause = f"The models are in different folders, {' and '.join(sorted(folders))}, and a stack mounts one."
        raise InputError(cause, f"Choose one, into which the others are downloaded: export {MODELS_VARIABLE}=FOLDER")
    variables = {MODELS_VARIABLE: folders.pop()} if folders else {}
    if all(is_commit(model.revision) for model in models) and not _names_other_repositories(recipe):
        variables["HF_HUB_OFFLINE"] = "1"
        if "HF_TOKEN" not in recipe.pass_env:
            variables["HF_TOKEN"] = ""
    return variables


def folder_on_host(recipe: Recipe, daemon: Daemon) -> str:
    """The model folder of a remote Docker host."""
    folder = own_cache(recipe) or os.environ.get(MODELS_VARIABLE) or "~/.cache/huggingface"
    return host_home(daemon) + folder[1:] if folder.startswith("~") else folder


def _names_other_repositories(recipe: Recipe) -> bool:
    """Whether the engine's flags name something else on the Hub, such as an adapter, which it downloads itself."""
    named = _HUB_ID.findall(" ".join(engine_for(recipe).launch(recipe).argv))
    return not set(named) <= {
        name for member in with_companions(recipe) for name in [member.model, *member.served_names]
    }
