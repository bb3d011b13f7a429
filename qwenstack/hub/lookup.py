"""Finds a recipe's model: a local file, then the download cache, then the built-in sizes, and last the Hub."""

from contextlib import suppress
from dataclasses import replace

from qwenstack.engines.known_models import known_model
from qwenstack.engines.weights import loads_gguf, projector_of
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.host import Host
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.facts.models.shape import DrafterSize, Model, Shape
from qwenstack.hub import on_disk
from qwenstack.hub.cache import CachedRepository
from qwenstack.hub.companions import companion_bytes, prediction_file
from qwenstack.hub.local import path_of, resolve_local
from qwenstack.hub.stored import find_stored
from qwenstack.recipe.drafting import BLOCK_METHODS, drafter_of, drafts_of
from qwenstack.recipe.projectors import borrowed_projector
from qwenstack.recipe.schema import Recipe, is_local_path


class Models:
    """Remembers what it has read, as a search asks for the same model hundreds of times."""

    def __init__(self, *, files_are_here: bool = True, ask_hub: bool = True) -> None:
        self._files_are_here, self._ask_hub = files_are_here, ask_hub
        self._found: dict[tuple[str | None, ...], Model | QwenstackError] = {}

    def of(self, recipe: Recipe) -> Model:
        key: tuple[str | None, ...] = (
            recipe.engine,
            recipe.model,
            recipe.model_file,
            recipe.revision,
            projector_of(recipe),
        )
        if drafter := drafter_of(recipe):
            key += (drafter.model, drafter.model_file, drafter.revision)
        if key not in self._found:
            try:
                self._found[key] = self._read(recipe)
            except QwenstackError as error:
                self._found[key] = error
        if isinstance(found := self._found[key], QwenstackError):
            raise found
        return found

    def _read(self, recipe: Recipe) -> Model:
        model = self._local(recipe) if recipe.model_is_local else self._published(recipe)
        if drafter := drafter_of(recipe):
            model = replace(model, drafter=self._drafter(drafter, drafts_of(recipe).method, model.shape))
        if recipe.projector and is_local_path(recipe.projector) and self._files_are_here:
            return replace(model, projector_bytes=on_disk.file_size(path_of(recipe.projector)))
        if projector := borrowed_projector(recipe):
            return replace(model, projector_bytes=companion_bytes(projector, ask_hub=self._ask_hub))
        return model

    def _drafter(self, drafter: Recipe, method: str | None, target: Shape) -> DrafterSize:
        if method == "draft-model" or (drafter.model_is_local and not self._files_are_here):
            whole = self.of(drafter)
            return DrafterSize(
                whole.size, 2 * sum(whole.shape.kv_heads) * (whole.shape.key_size + whole.shape.value_size)
            )
        # The others are one layer that is built like the model's, or look at a short window.
        one_layer = 2 * max(target.kv_heads) * (target.key_size + target.value_size)
        return DrafterSize(companion_bytes(drafter, ask_hub=self._ask_hub), 0 if method in BLOCK_METHODS else one_layer)

    def _local(self, recipe: Recipe) -> Model:
        if not self._files_are_here:
            raise InputError(
                f"{recipe.model} is on the Docker host, and its header cannot be read from here.",
                "Run `qwenstack fit` on that machine.",
                code="model-remote",
            )
        if recipe.model_file and not is_gguf(recipe.model):
            return on_disk.local_model(recipe, path_of(recipe.model) / recipe.model_file)
        return on_disk.local_model(recipe, path_of(resolve_local(recipe).model))

    def _published(self, recipe: Recipe) -> Model:
        # A GGUF's own header beats the built-in sizes. A checkpoint's files tell no more than they do.
        known = None if loads_gguf(recipe) else known_model(recipe)
        if model := known or _cached(recipe) or known_model(recipe):
            return model
        if not self._ask_hub:
            raise InputError(f"{recipe.model} is not downloaded yet.", "Run `qwenstack fit`.", code="model-not-here")
        from qwenstack.hub.on_hub import hub_model  # huggingface_hub takes longer to import than all the rest

        return hub_model(recipe)


def models_for(host: Host, *, ask_hub: bool = True) -> Models:
    return Models(files_are_here=not host.is_remote, ask_hub=ask_hub)


def _cached(recipe: Recipe) -> Model | None:
    stored = find_stored(recipe)
    if stored is None:
        return None
    folder = CachedRepository(stored.folder, recipe.model).snapshot(stored.commit)
    if not loads_gguf(recipe):
        return on_disk.checkpoint_model(folder / on_disk.CONFIG, stored.names)
    projector = stored.names[len(split_parts(stored.names[0])) :]
    return on_disk.gguf_model(folder / stored.names[0], folder / projector[0] if projector else None)


def with_prediction_file(recipe: Recipe) -> Recipe:
    """Makes an `mtp-` file beside the model its drafter, if it is to draft and has no such layer of its own.

    llama.cpp would fetch that file by itself, but only when it follows a branch, and nothing would count it.
    """
    if drafts_of(recipe).method != "mtp" or recipe.drafter or recipe.model_is_local or not loads_gguf(recipe):
        return recipe
    with suppress(QwenstackError):  # whoever needs the model next says what is wrong with it
        if not Models().of(recipe).shape.draft_layers and (file := prediction_file(recipe)):
            found = {"drafter": recipe.model, "drafter_file": file, "drafter_revision": recipe.revision}
            return recipe.model_copy(update=found)
    return recipe
