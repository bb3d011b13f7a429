"""A third engine, with the core and three parts."""

from qwenstack.engines import values
from qwenstack.engines.base import Engine
from qwenstack.recipe.schema import Mount

WEIGHTS = "/toy.gguf"


class Toy(Engine):
    title = "Toy"
    key_variable = "TOY_KEY"
    official_image = "toy/server"
    weights = "gguf"
    keys = ("threads",)

    def launch(self, recipe):
        argv = self.dialect.syntax.write(self.dialect.flags(recipe), "1.0")
        health = ["curl", "-f", "http://127.0.0.1:7000/health"]
        return values.Launch(argv, recipe.env, 7000, [Mount(source=recipe.model, target=WEIGHTS)], health)

    def version_in(self, image):
        return values.image_tag(image) or None


ENGINE = Toy()
