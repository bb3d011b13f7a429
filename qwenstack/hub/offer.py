"""What a Hub repository or a path holds, for a model that is named without a recipe."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from qwenstack.engines import all_engines
from qwenstack.engines.known_models import Variant, is_known, known_quants
from qwenstack.engines.plan import ModelSource
from qwenstack.engines.values import Fields
from qwenstack.engines.weights import WEIGHT_FORMATS, gguf_models, listed, model_file
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import is_gguf, quant_in, split_parts
from qwenstack.facts.models.shape import Model
from qwenstack.hub.cache import CachedRepository, model_folders
from qwenstack.hub.local import path_of
from qwenstack.hub.on_disk import CONFIG
from qwenstack.hub.stored import find_stored
from qwenstack.loading import recipe_from_data, with_changes
from qwenstack.recipe.locations import DEFAULT_REVISION
from qwenstack.recipe.schema import Recipe

# Each file's size is one question to the Hub, and a repository can have thirty quants in several parts each.
_WORTH_A_LOOK = re.compile(r"(UD-)?(Q8_0|Q6_K|Q[345]_K_M|Q[24]_K_XL|Q2_K|IQ4_XS|IQ3_XXS|MXFP4\w*)", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    recipe: Recipe
    """Only the engine that loads these weights, and the model."""
    variants: list[Variant] = field(default_factory=list)
    """The quants to choose among, where none was named."""

    @property
    def is_one_file(self) -> bool:
        return bool(self.recipe.model_file) and not self.variants


@dataclass
class Scaled:
    """Sizes every quant of an offer from the header of one, as each header is megabytes to fetch."""

    offer: Offer
    models: ModelSource

    def __post_init__(self) -> None:
        self._sizes = {variant.name: variant.size for variant in self.offer.variants}
        self._scaled: dict[str, Model] = {}

    def of(self, recipe: Recipe) -> Model:
        name, sample = recipe.model_file or "", self.offer.recipe.model_file or ""
        if not {name, sample} <= self._sizes.keys() or is_known(recipe):
            return self.models.of(recipe)
        if name not in self._scaled:
            model = self.models.of(recipe.model_copy(update={"model_file": sample}))
            tensors = {key: size * self._sizes[name] // self._sizes[sample] for key, size in model.tensors.items()}
            self._scaled[name] = replace(model, tensors=tensors)
        return self._scaled[name]


def offer_of(model: str) -> Offer:
    """The built-in sizes answer for the models that they hold, and the cache when the Hub does not."""
    gguf = _bare("gguf", {"model": model})
    if gguf.model_is_local:
        return _on_disk(gguf)
    if is_known(gguf):
        return _quants(gguf, known_quants(gguf.model))
    checkpoint = _bare("safetensors", {"model": gguf.model, "revision": gguf.revision})
    if not gguf.model_file and (is_known(checkpoint) or find_stored(checkpoint)):
        return Offer(checkpoint)
    from qwenstack.hub.api import HubUnreachable  # huggingface_hub takes longer to import than all the rest

    try:
        return _on_hub(gguf, checkpoint)
    except HubUnreachable:
        with suppress(InputError):
            if stored := _stored_quants(gguf):
                return _quants(gguf, stored)
        raise


def _bare(weights: str, fields: Fields) -> Recipe:
    engine = next(engine for engine in all_engines() if engine.weights == weights)
    return recipe_from_data({"engine": engine.name, "image": engine.official_image} | fields, "the model")


def _on_disk(gguf: Recipe) -> Offer:
    path = path_of(gguf.model)
    if is_gguf(path.name) and not path.is_dir():
        return Offer(gguf)
    folder = path if path.is_dir() else path.parent
    if (folder / CONFIG).is_file() and any(file.name.endswith(WEIGHT_FORMATS) for file in folder.glob("*")):
        return Offer(_bare("safetensors", {"model": str(folder)}))
    models = gguf_models(file.name for file in folder.glob("[!.]*")) if path.is_dir() else []
    if len(models) == 1:
        return Offer(with_changes(gguf, {"model": f"{gguf.model}/{models[0]}"}))
    if models:
        cause, fix = f"{folder} holds {len(models)} GGUF models.", f"Name one of them, such as {folder / models[0]}"
        raise InputError(cause, fix, evidence=listed(models), code="model-path-wrong")
    raise InputError(
        f"{folder} holds no model: neither a GGUF, nor weights beside a {CONFIG}.",
        "Name a recipe, a GGUF, a checkpoint's folder or a Hub id.",
        code="model-path-wrong",
    )


def _on_hub(gguf: Recipe, checkpoint: Recipe) -> Offer:
    from qwenstack.hub import api as hub

    commit, names = hub.listing(gguf)
    models = gguf_models(names)
    # An address that was copied from a checkpoint's page may end in any of its files.
    if not models and (not gguf.model_file or gguf.model_file in names):
        if CONFIG not in names:
            raise InputError(
                f"{gguf.model} holds no model: neither a GGUF, nor weights beside a {CONFIG}.",
                "Name the repository of a whole model; an adapter cannot be served alone.",
                evidence=listed(names),
                code="model-file-missing",
            )
        return Offer(checkpoint)
    usual = model_file(gguf, models)
    gguf = with_changes(gguf, {"revision": commit}) if gguf.revision else gguf
    others = [name for name in models if _WORTH_A_LOOK.fullmatch(quant_in(name)) and _stem(name) == _stem(usual)]
    if gguf.model_file or not others:
        return Offer(with_changes(gguf, {"model_file": usual}))
    parts = {name: split_parts(name) for name in sorted({usual, *others}) if set(split_parts(name)) <= set(names)}
    sizes = {file.name: file.size for file in hub.describe(gguf, commit, [p for each in parts.values() for p in each])}
    return _quants(gguf, [_variant(name, sum(sizes[part] for part in each)) for name, each in parts.items()])


def _stored_quants(gguf: Recipe) -> list[Variant]:
    for cache in (CachedRepository(folder, gguf.model) for folder in model_folders(gguf)):
        if commit := cache.commit_of(gguf.revision or DEFAULT_REVISION):
            names, folder = cache.names_in(commit), cache.snapshot(commit)
            whole = [name for name in gguf_models(names) if set(split_parts(name)) <= set(names)]
            return [_variant(name, sum((folder / p).stat().st_size for p in split_parts(name))) for name in whole]
    return []


def _quants(gguf: Recipe, quants: Sequence[Variant]) -> Offer:
    usual = with_changes(gguf, {"model_file": model_file(gguf, sorted(quant.name for quant in quants))})
    return Offer(usual, [] if gguf.model_file else list(quants))


def _variant(name: str, size: int) -> Variant:
    return Variant(name, size, {"model_file": name})


def _stem(name: str) -> str:
    """A repository may hold several models, and only one model's quants are alternatives."""
    file = name.rpartition("/")[2]
    return file.partition(quant_in(file) or ".gguf")[0].lower()
