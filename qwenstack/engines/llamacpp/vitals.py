"""How busy a running llama-server is. Nothing here wakes one that sleeps."""

import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from qwenstack.engines.activity import Activity, Ask, Counters, PromptCache, share
from qwenstack.engines.llamacpp import metrics
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.parts import Vitals

_SLOT_EVENT = re.compile(r"id +(\d+) \| task +\d+ \| (processing task|stop processing)")
_FINISHED = re.compile(
    r"prompt eval time = +[\d.]+ ms / +(\d+) tokens.*\n.* eval time = +[\d.]+ ms / +(\d+) tokens.*\n"
    r"(?:.*\n){0,8}?.*stop processing: n_tokens = (\d+), truncated = 0"
)
_GENERATED = re.compile(r"(?<!prompt) eval time = +([\d.]+) ms / +(\d+) tokens")
_HELD = re.compile(r"stop processing: n_tokens = (\d+)")
_DRAFTS = re.compile(r"draft acceptance.*\( *(\d+) accepted / +(\d+) generated\)")
_GPU_LISTED = re.compile(r"^\s*(CUDA|Vulkan|ROCm|SYCL)\d", re.MULTILINE)
_GPU_USED = re.compile(r"(CUDA|Vulkan|ROCm)\d+ +model buffer size")
_GPU_FAILED = re.compile(r".*(failed to initialize (CUDA|ROCm)|ggml_vulkan: No devices found|no usable GPU found).*")


class LlamaVitals(Vitals[LlamaSettings]):
    phases: ClassVar = {"loading": r"loading model"}
    panels = metrics.PANELS

    def activity(self, log: Callable[[], str], counters: Callable[[], Counters]) -> Activity:
        """Reads the log, since /metrics is off by default, and older builds count neither cached nor drafted tokens."""
        text = log()
        running = list(dict(_SLOT_EVENT.findall(text)).values()).count("processing task")
        waiting = counters().get("requests_deferred") if running else 0
        read = prompts = 0
        for evaluated, generated, length in _FINISHED.findall(text):
            read += int(evaluated)
            prompts += max(int(evaluated), int(length) - int(generated) + 1)  # the last token is never fed back
        drafts, held = _DRAFTS.findall(text), _HELD.findall(text)
        # A single token comes with the prompt, and takes no time of its own.
        speeds = [share(1000 * int(count), float(ms)) for ms, count in _GENERATED.findall(text) if int(count) > 1]
        return Activity(
            running=running,
            waiting=None if waiting is None else round(waiting),
            cache_hit_rate=share(prompts - read, prompts),
            draft_acceptance=share(sum(int(taken) for taken, _ in drafts), sum(int(made) for _, made in drafts)),
            tokens_per_second=speeds[-1] if speeds else None,
            context_tokens=int(held[-1]) if held else None,
        )

    def prompt_cache(self, settings: LlamaSettings | None) -> PromptCache:
        return PromptCache(
            switch="--set flags.cache-prompt=true",
            levers="a hybrid model needs closer checkpoints (`flags.checkpoint-min-step`, `flags.ctx-checkpoints`), "
            "a shared server needs a larger `prompt_cache_mib`, and the chat template must keep earlier reasoning",
            is_on=settings.caches_prefixes if settings else None,
            ram_mib=settings.prompt_cache_mib if settings else 0,
        )

    def is_asleep(self, ask: Ask) -> bool:
        """Asks /props, which neither wakes the server nor restarts its timer."""
        return ask("/props").get("is_sleeping") is True

    def cpu_fallback(self, log: str, ask: Callable[[Sequence[str]], str | None]) -> str | None:
        """Reads the log, or asks a newer build, which logs nothing of devices."""
        if _GPU_USED.search(log):
            return None
        if failure := _GPU_FAILED.search(log):
            return failure[0]
        devices = ask(["--list-devices"])
        return None if devices is None or _GPU_LISTED.search(devices) else "--list-devices shows no GPU"


PART = LlamaVitals()
