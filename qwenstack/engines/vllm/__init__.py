"""vLLM."""

import re

from qwenstack.engines.base import Engine
from qwenstack.engines.values import Advice, Launch, image_tag
from qwenstack.engines.vllm import launch
from qwenstack.engines.vllm.guard import guarded
from qwenstack.engines.vllm.hangs import hang_probe
from qwenstack.engines.vllm.settings import OFFICIAL_IMAGE
from qwenstack.recipe.schema import Recipe


class Vllm(Engine):
    title = "vLLM"
    key_variable = "VLLM_API_KEY"
    official_image = OFFICIAL_IMAGE
    weights = "safetensors"
    keys = (*launch.FIELDS, "vision", "drafting", "drafter", "drafter_revision", "cluster")
    image_gib = 25
    # The last holds what the driver compiles for a GPU that the image has no machine code for.
    caches = ("/root/.cache/vllm", "/root/.cache/flashinfer", "/root/.triton", "/root/.nv")
    reads_key_file = True
    cache_salt_field = "cache_salt"
    lacks = {
        "idle_unload": "vLLM does not wake for a request, and waking it by hand is reported to hang a GB10. "
        "`qwenstack stop` frees its memory.",
        "more_models": "vLLM serves one model, so each needs a stack of its own.",
    }
    advice = Advice(
        tool_flags="--enable-auto-tool-choice --tool-call-parser {tool_parser}",
        reasoning_flags="--reasoning-parser {reasoning_parser}",
        exact_cache="--kv-cache-dtype auto",
        later_turns="Speculation with prefix caching is reported to do this: try `--set speculative_tokens=0`.",
        other_image="a llama.cpp recipe: qwenstack init",
    )
    guarded = staticmethod(guarded)
    hang_probe = staticmethod(hang_probe)

    def launch(self, recipe: Recipe) -> Launch:
        return launch.launch(recipe, self.dialect.syntax, self.dialect.version(recipe))

    def version_in(self, image: str) -> str | None:
        match = re.match(r"v(\d+\.\d+(?:\.\d+)?)|(0\.\d+(?:\.\d+)?)", image_tag(image))
        return (match[1] or match[2]) if match else None


ENGINE = Vllm()
