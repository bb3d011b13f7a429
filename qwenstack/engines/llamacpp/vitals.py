"""Whether a running llama-server still works, and how busy it is. Nothing here wakes one that sleeps."""

import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from qwenstack.engines.activity import Activity, Ask, Counters, PromptCache, share
from qwenstack.engines.llamacpp import metrics
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.parts import Vitals
from qwenstack.engines.values import Launch
from qwenstack.recipe.schema import Recipe

# The list of adapters is answered by the inference loop, between two batches, and takes no slot. /slots and /metrics
# would not do: newer builds answer those from another thread while a batch hangs. Any HTTP status counts as an answer.
_ASK_THE_LOOP = """\
ticks() { grep -hs '^[0-9]* (llama' /proc/[0-9]*/stat | cut -d' ' -f14,15; }
printf 'Authorization: Bearer %s' "${LLAMA_API_KEY%%,*}" | curl -sS --noproxy '*' -H @- -o /dev/null "$0$1" &
while sleep 0.2 && kill -0 $! 2>/dev/null; do
  # A full queue can hold every HTTP thread. Then /health times out too, while the server computes.
  before=$(ticks); curl -s -m 2 --noproxy '*' -o /dev/null "$0/health"
  if [ $? = 28 ] && [ "$(ticks)" != "$before" ]; then kill $!; wait; exit 0; fi
done
wait $!
"""
# Every question to the loop wakes the server and restarts its idle timer.
_SLEEP_FLAGS = ("--sleep-idle-seconds", "--models-preset", "--models-dir")

_SLOT_EVENT = re.compile(r"id +(\d+) \| task +\d+ \| (processing task|stop processing)")
_FINISHED = re.compile(
    r"prompt eval time = +[\d.]+ ms / +(\d+) tokens.*\n.* eval time = +[\d.]+ ms / +(\d+) tokens.*\n"
    r"(?:.*\n){0,8}?.*stop processing: n_tokens = (\d+), truncated = 0"
)
_DRAFTS = re.compile(r"draft acceptance.*\( *(\d+) accepted / +(\d+) generated\)")
_GPU_LISTED = re.compile(r"^\s*(CUDA|Vulkan|ROCm|SYCL)\d", re.MULTILINE)
_GPU_USED = re.compile(r"(CUDA|Vulkan|ROCm)\d+ +model buffer size")
_GPU_FAILED = re.compile(r".*(failed to initialize (CUDA|ROCm)|ggml_vulkan: No devices found|no usable GPU found).*")


def pulse(recipe: Recipe, launch: Launch) -> list[str]:
    """A server that may sleep is asked for /health alone, which still shows a frozen process."""
    may_sleep = any(word.startswith(_SLEEP_FLAGS) for word in launch.argv)
    return ["sh", "-c", _ASK_THE_LOOP, f"http://127.0.0.1:{launch.port}", "/health" if may_sleep else "/lora-adapters"]


class LlamaVitals(Vitals[LlamaSettings]):
    phases: ClassVar = {"loading": r"loading model"}
    panels = metrics.PANELS

    def activity(self, log: Callable[[], str], counters: Callable[[], Counters]) -> Activity:
        """Reads the log, since /metrics is off by default, and older builds count neither cached nor drafted tokens."""
        text = log()
        running = list(dict(_SLOT_EVENT.findall(text)).values()).count("processing task")
        waiting = counters().get("requests_deferred") if running else 0
        read = prompts = 0
        for evaluated, generated, held in _FINISHED.findall(text):
            read += int(evaluated)
            prompts += max(int(evaluated), int(held) - int(generated) + 1)  # the last token is never fed back
        drafts = _DRAFTS.findall(text)
        return Activity(
            running=running,
            waiting=None if waiting is None else round(waiting),
            cache_hit_rate=share(prompts - read, prompts),
            draft_acceptance=share(sum(int(taken) for taken, _ in drafts), sum(int(made) for _, made in drafts)),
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
