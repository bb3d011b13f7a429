"""llama.cpp and its forks."""

from qwenstack.engines.base import Engine
from qwenstack.engines.llamacpp import launch, versions
from qwenstack.engines.llamacpp.hangs import hang_probe
from qwenstack.engines.values import Advice, Launch
from qwenstack.recipe.schema import Recipe


class LlamaCpp(Engine):
    title = "llama.cpp"
    key_variable = "LLAMA_API_KEY"
    official_image = versions.OFFICIAL_IMAGE
    weights = "gguf"
    backends = ("cuda", "vulkan", "rocm")
    keys = (*launch.FIELDS, "model_file", "projector", "more_models", "loaded_models")
    guarded_routes = ("tokenize", "detokenize", "apply-template", "props", "metrics")
    answers_to_any_name = True
    fetches_revisions = False
    advice = Advice(
        tool_flags="--jinja",
        reasoning_flags="--reasoning-format deepseek",
        exact_cache="--cache-type-k f16 --cache-type-v f16",
        whole_context="--set parallel=1",
        newer_image="Use a newer llama.cpp image, such as that of desktop-16gb.",
        other_image="--set build=llamacpp",
    )
    version_in = staticmethod(versions.version_in)
    hang_probe = staticmethod(hang_probe)

    def launch(self, recipe: Recipe) -> Launch:
        syntax, snapshot = self.dialect.syntax, self.dialect.version(recipe).snapshot
        if not recipe.more_models:
            return launch.launch(recipe, syntax, snapshot)
        from qwenstack.engines.llamacpp.router import router_launch

        return router_launch(recipe, syntax, snapshot)


ENGINE = LlamaCpp()
