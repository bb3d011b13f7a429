"""llama.cpp and its forks."""

from dataclasses import replace

from qwenstack.engines.base import Engine
from qwenstack.engines.llamacpp import launch, versions
from qwenstack.engines.llamacpp.hangs import hang_probe
from qwenstack.engines.values import Advice, Launch
from qwenstack.recipe.drafting import DRAFTING_KEYS
from qwenstack.recipe.schema import Recipe


class LlamaCpp(Engine):
    title = "llama.cpp"
    key_variable = "LLAMA_API_KEY"
    official_image = versions.OFFICIAL_IMAGE
    weights = "gguf"
    backends = ("cuda", "vulkan", "rocm")
    reads_key_file = True
    keys = (*launch.FIELDS, *DRAFTING_KEYS, "model_file", "vision", "projector", "more_models", "loaded_models")
    answers_to_any_name = True
    fetches_revisions = False
    advice = Advice(
        tool_flags="--jinja",
        reasoning_flags="--reasoning-format deepseek",
        exact_cache="--cache-type-k f16 --cache-type-v f16",
        whole_context="--set parallel=1",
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

    def guarded(self, launch: Launch, key_file: str | None) -> Launch:
        return replace(launch, argv=[*launch.argv, "--api-key-file", key_file]) if key_file else launch


ENGINE = LlamaCpp()
