"""vLLM."""

import re
from collections.abc import Callable, Iterator

from qwenstack.engines.argv import Flags
from qwenstack.engines.base import Engine
from qwenstack.engines.plan import Situation
from qwenstack.engines.rules import cache_type_rule
from qwenstack.engines.values import Advice, Launch, image_tag, version_number
from qwenstack.engines.vllm import choosing, folding, launch, metrics, quantization_rules, rules, speed, vitals
from qwenstack.engines.vllm.memory import axes, estimate
from qwenstack.engines.vllm.settings import OFFICIAL_IMAGE, VllmSettings, resolve
from qwenstack.facts.knobs import Knob, Point
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe


class Vllm(Engine[VllmSettings]):
    title = "vLLM"
    port = launch.PORT
    key_variable = "VLLM_API_KEY"
    official_image = OFFICIAL_IMAGE
    weights = "safetensors"
    fields = launch.FIELDS
    other_keys = ("cluster",)
    argparse = True
    help_flag = "--help=all"
    image_gib = 25
    oldest_capability = 75
    last_words = "EngineCore encountered a fatal error"
    phases = {
        "loading": r"Loading \w+ checkpoint shards|Loading weights took|Time spent downloading weights",
        "compiling": r"Dynamo bytecode transform|Compiling a graph|Capturing CUDA graphs",
    }
    caches = {
        "/root/.cache/vllm": "Compiled graphs. These caches are kept per image, so that a restart compiles nothing.",
        "/root/.cache/flashinfer": "FlashInfer's kernels.",
        "/root/.triton": "Triton's kernels.",
        "/root/.nv": "What the driver compiles for a GPU that the image has no machine code for.",
    }
    open_route = "/invocations"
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
        newer_image="Use the gb10-nvfp4 recipe, or --set image=vllm/vllm-openai:v0.28.0",
        other_image="a llama.cpp recipe: qwenstack init",
    )
    panels = metrics.PANELS
    axes = axes.AXES

    resolve = staticmethod(resolve)
    fold_special = staticmethod(folding.fold_special)
    checkpoint_rules = staticmethod(quantization_rules.forced_method_findings)
    pulse = staticmethod(vitals.pulse)
    prompt_cache = staticmethod(vitals.prompt_cache)
    activity = staticmethod(vitals.activity)
    starter = staticmethod(choosing.starter)
    sized = staticmethod(choosing.sized)
    estimate = staticmethod(estimate.estimate)
    decoding = staticmethod(speed.decoding)

    def flags(self, recipe: Recipe) -> Flags:
        return launch.server_flags(recipe, self.version(recipe))

    def launch(self, recipe: Recipe) -> Launch:
        return launch.launch(recipe, self.syntax, self.version(recipe))

    def rules(self, recipe: Recipe, settings: VllmSettings) -> Iterator[Finding]:
        yield from cache_type_rule(self, recipe, settings.version, "kv_cache_type", settings.cache_type)
        yield from rules.findings(recipe, settings)

    def knobs(self, now: Situation[VllmSettings], goal: str, fits: Callable[[Point], bool]) -> Iterator[Knob]:
        yield Knob.of("batch_size", (4096, 8192, 16384, 32768), 16384 if goal == "prefill" else None)
        yield Knob.of("kv_cache_type", ("auto", "fp8"))

    def version_in(self, image: str) -> str | None:
        match = re.match(r"v(\d+\.\d+(?:\.\d+)?)|(0\.\d+(?:\.\d+)?)", image_tag(image))
        return (match[1] or match[2]) if match else None

    def snapshot_for(self, label: str) -> str | None:
        if not re.match(r"v?\d+\.\d+", label):
            return None
        older = [known for known in self.catalog.versions if version_number(known)[:2] <= version_number(label)[:2]]
        return older[-1] if older else self.catalog.versions[0]


ENGINE = Vllm()
