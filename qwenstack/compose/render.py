"""A recipe's whole Compose file. The same recipe gives the same bytes on every machine."""

from typing import Any

from qwenstack.compose import names
from qwenstack.compose.document import to_yaml
from qwenstack.compose.service import engine_service
from qwenstack.engines import checked, engine_for
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import API_KEY_VARIABLE


def render(recipe: Recipe, *, home: str | None = None) -> str:
    """The Compose file's text. Raises InputError for a recipe that is known to fail.

    `home` is what `~` means on the Docker host, for a host other than the one that runs Compose.
    """
    warnings = [finding for finding in checked(recipe) if finding.severity == "warning"]
    engine = engine_for(recipe)
    variables = [] if recipe.cluster else [names.PORT_VARIABLE, names.BIND_VARIABLE]
    header = [
        f"{recipe.name}: {recipe.description}" if recipe.description else recipe.name,
        "Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up",
        f"Optional variables: {', '.join([*variables, names.MODELS_VARIABLE, API_KEY_VARIABLE])}, HF_TOKEN",
        *(f"Warning: {warning.cause} {warning.fix}" for warning in warnings),
    ]
    if not engine.fetches_revisions and recipe.revision and not recipe.model_is_local:
        header.append(f"{engine.title} cannot download a pinned revision itself: run `qwenstack pull` once first.")
    return to_yaml(compose_data(recipe, home), header)


def compose_data(recipe: Recipe, home: str | None = None) -> dict[str, Any]:
    launch = engine_for(recipe).launch(recipe)
    project = names.project_name(recipe.name)
    data: dict[str, Any] = {"name": project, "services": {names.ENGINE_SERVICE: engine_service(recipe, launch, home)}}
    if not recipe.cluster:
        data["networks"] = {"default": {"name": project, "labels": names.labels(recipe.name, "network")}}
    if recipe.addons:
        from qwenstack.compose.addons import addon_parts

        parts = addon_parts(recipe, launch.port)
        data["services"] |= parts.services
        data |= parts.top_level
    return data
