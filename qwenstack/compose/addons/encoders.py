"""An embedder and a reranker on the CPU, where they take nothing from the chat model. The proxy leads to them."""

from collections.abc import Mapping

from qwenstack.compose import names
from qwenstack.compose.addons.sidecar import Sidecar
from qwenstack.compose.keys import guarded_launch, has_key, makes_key
from qwenstack.compose.service import engine_service
from qwenstack.engines import engine_for
from qwenstack.loading import encoders_of
from qwenstack.recipe.schema import Recipe

_TAKEN_OVER = frozenset(["command", "environment", "volumes", "init"])
_ROUTES = {"embeddings": "/v1/embeddings", "rerank": "/v1/rerank"}


def upstreams(recipe: Recipe) -> dict[str, str]:
    """The service and port for each route that an encoder answers."""
    return {
        _ROUTES[name]: f"{names.addon_service(recipe.service, name)}:{engine_for(encoder).launch(encoder).port}"
        for name, encoder in encoders_of(recipe).items()
    }


def sidecars(recipe: Recipe, home: str | None, relative: Mapping[str, str]) -> list[Sidecar]:
    # They get the key in the way that the engine does.
    keyed = {"service": recipe.service, "require_api_key": None if makes_key(recipe) else has_key(recipe)}
    found = []
    for name, encoder in encoders_of(recipe).items():
        launch = guarded_launch(encoder := encoder.model_copy(update=keyed))
        # As mounts of the recipe's own, its files stay put when a variable moves the chat model.
        container = recipe.container.model_copy(update={"gpus": "none", "mounts": launch.mounts})
        service = engine_service(encoder.model_copy(update={"container": container}), launch, home, relative)
        settings = {key: value for key, value in service.items() if key in _TAKEN_OVER}
        found.append(Sidecar(name, encoder.image, settings))
    return found
