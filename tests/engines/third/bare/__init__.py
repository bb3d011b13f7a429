"""An engine with the core alone."""

from qwenstack.engines.base import Engine
from qwenstack.engines.values import Launch
from qwenstack.recipe.schema import Mount


class Bare(Engine):
    title = "Bare"
    key_variable = "LLAMA_API_KEY"
    official_image = "bare/server"
    weights = "gguf"

    def launch(self, recipe):
        argv = ["-m", "/bare.gguf", "-a", recipe.served_name, "-c", str(recipe.context), "-t", "1", "--port", "7000"]
        health = ["curl", "-f", "http://127.0.0.1:7000/health"]
        return Launch(argv, recipe.env, 7000, [Mount(source=recipe.model, target="/bare.gguf")], health)


ENGINE = Bare()
