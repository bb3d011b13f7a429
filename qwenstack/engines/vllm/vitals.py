"""How busy a running vLLM is."""

import re
from collections.abc import Callable
from typing import ClassVar

from qwenstack.engines.activity import Activity, Counters, PromptCache, share
from qwenstack.engines.parts import Vitals
from qwenstack.engines.vllm import metrics
from qwenstack.engines.vllm.settings import VllmSettings

_THROUGHPUT = re.compile(r"Avg generation throughput: (\d+\.\d+) tokens/s")


class VllmVitals(Vitals[VllmSettings]):
    last_words = "EngineCore encountered a fatal error"
    phases: ClassVar = {
        "loading": r"Loading \w+ checkpoint shards|Loading weights took|Time spent downloading weights",
        "compiling": r"Dynamo bytecode transform|Compiling a graph|Capturing CUDA graphs",
    }
    panels = metrics.PANELS

    def activity(self, log: Callable[[], str], counters: Callable[[], Counters]) -> Activity:
        if "num_requests_running" not in (counted := counters()):
            return Activity()
        speeds = [speed for speed in map(float, _THROUGHPUT.findall(log())) if speed]
        return Activity(
            running=round(counted["num_requests_running"]),
            waiting=round(counted.get("num_requests_waiting", 0)),
            cache_hit_rate=share(
                counted.get("prefix_cache_hits_total", 0), counted.get("prefix_cache_queries_total", 0)
            ),
            draft_acceptance=share(
                counted.get("spec_decode_num_accepted_tokens_total", 0),
                counted.get("spec_decode_num_draft_tokens_total", 0),
            ),
            tokens_per_second=speeds[-1] if speeds else None,
            context_share=counted.get("kv_cache_usage_perc"),
        )

    def prompt_cache(self, settings: VllmSettings | None) -> PromptCache:
        drafts = settings and settings.draft_tokens
        return PromptCache(
            switch="--set prefix_caching=true" + (" --set speculative_tokens=0" if drafts else ""),
            levers="raise `memory_share` if others use the server, and have the chat template keep earlier reasoning. "
            "A hybrid model is cached in blocks of about 2,100 tokens, so its short sessions gain little",
            is_on=settings.caches_prefixes if settings else None,
        )


PART = VllmVitals()
