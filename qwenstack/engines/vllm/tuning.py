"""What `tune` searches on vLLM."""

from collections.abc import Callable, Iterator

from qwenstack.engines.parts import SearchSpace
from qwenstack.engines.plan import Situation
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.knobs import Knob, Point


class VllmSearchSpace(SearchSpace[VllmSettings]):
    def knobs(self, situation: Situation[VllmSettings], goal: str, fits: Callable[[Point], bool]) -> Iterator[Knob]:
        yield Knob.of("batch_size", (4096, 8192, 16384, 32768), 16384 if goal == "prefill" else None)
        yield Knob.of("kv_cache_type", ("auto", "fp8"))


PART = VllmSearchSpace()
