"""The version, parsers and flags that an engine's makers publish for a model that no catalog knows."""

import os
from typing import Any

from pydantic import ValidationError

from qwenstack.engines import engine_for
from qwenstack.engines.argv import dashed
from qwenstack.engines.limits import is_free
from qwenstack.engines.preferences import Sizing
from qwenstack.engines.published import PublishedRecipe
from qwenstack.engines.support import VersionSpan
from qwenstack.errors import QwenstackError
from qwenstack.facts.models.entries import entry_of
from qwenstack.plain import parse_json
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import printable

SITE_VARIABLE = "QWENSTACK_RECIPES_SITE"
_SECONDS, _MOST_BYTES = 5, 1 << 20


def published_for(recipe: Recipe) -> tuple[Sizing, list[VersionSpan]]:
    """Flags and variables within a catalog's limits, and the oldest version that will do. It is never an error."""
    engine = engine_for(recipe)
    site = engine.sizing.recipes_site and os.environ.get(SITE_VARIABLE, engine.sizing.recipes_site).rstrip("/")
    if not site or recipe.model_is_local or entry_of(recipe.model) or _is_offline():
        return Sizing(), []

    def read(path: str) -> Any:
        from qwenstack.hub.web import web_text  # requests is slow to import

        return parse_json(web_text(site + path, _MOST_BYTES, _SECONDS) or "null")

    try:
        if (found := engine.sizing.published(recipe.model, read)) is None:
            return Sizing(), []
        oldest = found.oldest_version
        needs = [VersionSpan("what its published recipe uses", first=oldest, lacking_until=oldest)] if oldest else []
        return _within_limits(found, recipe, site), needs
    except (QwenstackError, ValidationError):
        return Sizing(reasons=(f"{site} could not be read, so a recipe that it may have is not used.",)), []


def _is_offline() -> bool:
    from huggingface_hub import is_offline_mode

    return is_offline_mode()


def _within_limits(found: PublishedRecipe, recipe: Recipe, site: str) -> Sizing:
    """What depends on the machine is left to the sizing."""
    engine = engine_for(recipe)
    offered = engine.dialect.read_flags(found.argv)
    sized = {*engine.dialect.fields.values(), *engine.sizing.sized_flags}
    offered = {name: value for name, value in offered.items() if name not in sized}
    flags = {name: value for name, value in offered.items() if is_free(engine.name, "flags", name, value)}
    env = {name: value for name, value in found.env.items() if is_free(engine.name, "env", name, value)}
    reasons = [f"From its recipe on {site}: {', '.join([*map(dashed, flags), *env]) or 'no settings'}."]
    if rest := [*(dashed(name) for name in offered if name not in flags), *(n for n in found.env if n not in env)]:
        reasons.append(f"That recipe also has {printable(', '.join(rest))}, which only you can add.")
    return Sizing({"flags": flags, "env": env}, tuple(reasons))
