"""A third engine, with only what an engine needs to render, lint, fit and tune."""

from dataclasses import dataclass

from qwenstack.engines import values
from qwenstack.engines.base import Engine
from qwenstack.engines.devices import devices_for
from qwenstack.engines.moves import shorter_context
from qwenstack.facts.knobs import Knob
from qwenstack.facts.memory import MemoryEstimate, Usage
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Mount

BYTES_PER_TOKEN = 1 << 20
WEIGHTS = "/toy.gguf"


@dataclass(frozen=True, kw_only=True)
class Settings(values.Settings):
    workers: int


class Toy(Engine):
    title = "Toy"
    port = 7000
    key_variable = "TOY_KEY"
    official_image = "toy/server"
    weights = "gguf"
    fields = {"context": "window", "threads": "workers"}  # noqa: RUF012
    axes = (shorter_context,)

    def flags(self, recipe):
        own = {"weights": WEIGHTS, "label": recipe.served_name}
        return own | values.field_flags(recipe, self.fields) | recipe.flags

    def resolve(self, flags, env, version):
        window, workers = values.number_or(flags, "window", 512), values.number_or(flags, "workers", 1)
        return Settings(version=version, request_context=window, parallel=1, workers=workers)

    def launch(self, recipe):
        argv = self.syntax.write(self.flags(recipe), self.version(recipe).snapshot)
        health = ["curl", "-f", f"http://127.0.0.1:{self.port}/health"]
        return values.Launch(argv, recipe.env, self.port, [Mount(source=recipe.model, target=WEIGHTS)], health)

    def rules(self, recipe, settings):
        if settings.workers > 8:
            yield Finding("error", "Toy has 8 workers at most.", "--set threads=8", code="too-many-workers")

    def estimate(self, now, model):
        window = now.settings.request_context
        usage = Usage(weights=model.size, kv_cache=window * BYTES_PER_TOKEN)
        return MemoryEstimate(devices_for(now.recipe, now.host, [], usage), window, 1, "A toy's estimate.")

    def knobs(self, now, goal, fits):
        yield Knob.of("context", (512, 1024), 512)

    def version_in(self, image):
        return values.image_tag(image) or None

    def snapshot_for(self, label):
        return label if label in self.catalog.versions else None


ENGINE = Toy()
