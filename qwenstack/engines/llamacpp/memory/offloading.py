"""The one way in which qwenstack keeps weights in RAM, for a pick, a bare model, `--adapt` and `fit`'s advice."""

from dataclasses import replace
from typing import Any

from qwenstack.engines.llamacpp.memory.fitting import best_split, gpus_in_use, layout_of
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.plan import Situation
from qwenstack.engines.values import Fields

LARGE_UBATCH = 2048
TABLE_ON_DISK: Fields = {"flags": {"lazy-mode": "on"}}
_UNMAPPED = {"auto": "none", "mmap": "none", "mmap+mlock": "mlock"}


def unmapped(settings: LlamaSettings) -> Fields:
    """A prompt sends the weights in RAM to the GPU. From a mapped file, that goes at a third of the speed."""
    return {"load_mode": _UNMAPPED[settings.load_mode]} if settings.load_mode in _UNMAPPED else {}


def for_experts_in_ram(settings: LlamaSettings) -> Fields:
    """What must change once experts stay in RAM.

    They cross the bus once for each pass over a prompt, so few large passes are much faster. Drafting takes memory
    that more experts could have, and no report shows it to gain anything there.
    """
    changes = unmapped(settings)
    if settings.ubatch < LARGE_UBATCH:
        changes["ubatch_size"] = LARGE_UBATCH
    if settings.batch < LARGE_UBATCH:
        changes["batch_size"] = LARGE_UBATCH
    if settings.draft_tokens:
        changes["speculative_tokens"] = 0
    return changes


def with_split(situation: Situation[LlamaSettings], **placement: Any) -> Fields:
    """This change of `cpu_experts` or `gpu_layers`, with the tensor split that suits it."""
    settings, gpus = replace(situation.settings, **placement), gpus_in_use(situation)
    if len(gpus) < 2 or situation.model is None:
        return dict(placement)
    split = best_split(layout_of(settings, situation.model, gpus, situation.host), gpus, situation.host)
    return {**placement, "tensor_split": split} if split else dict(placement)
