"""Whether a recipe's maker, back end, engine and image go together."""

from collections.abc import Iterator

from qwenstack.engines.base import Engine
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.makers import backend_in, backends, makers
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe


def official_image(engine: str, backend: str) -> str | None:
    return engine_data("images.toml").get(engine, {}).get("official", {}).get(backend)  # type: ignore[no-any-return]


def backend_rules(engine: Engine, recipe: Recipe) -> Iterator[Finding]:
    if not recipe.uses_gpu:
        return
    maker, backend, built_for = recipe.gpu_maker, recipe.gpu_backend, backend_in(recipe.image)
    if backend.name not in engine.backends:
        cause = f"qwenstack does not run {engine.title} on {maker.title} GPUs."
        yield Finding("error", cause, "`qwenstack init` writes a recipe that runs there.", code="wrong-backend")
    elif built_for and built_for != backend.name:
        owners = [other.name for other in makers().values() if built_for in other.backends]
        fixes = [f"--set backend={built_for}"] if maker.name in owners else [f"--set maker={name}" for name in owners]
        fixes += [f"--set image={image}" for image in [official_image(engine.name, backend.name)] if image]
        title = backends()[built_for].title
        cause = f"{recipe.image} is built for {title}, and the recipe asks for {backend.title} on {maker.title} GPUs."
        # A back end that several makers share may work on yet another's.
        yield Finding("warning" if len(owners) > 1 else "error", cause, ", or ".join(fixes), code="wrong-backend")
