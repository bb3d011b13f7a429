"""The one way in which qwenstack keeps weights in RAM, for a pick, a bare model, `--adapt` and `fit`'s advice."""

from dataclasses import replace
from typing import Any

from qwenstack.engines.llamacpp.memory.fitting import best_split, gpus_in_use, layout_of
from qwenstack.engines.llamacpp.memory.scratch import compute_bytes
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.plan import Situation
from qwenstack.engines.values import Fields

LARGE_UBATCH, _LARGEST_UBATCH = 2048, 4096
_SHARE_FOR_A_PASS = 1 / 8
"""Of a card. Beyond that, the largest pass would take memory that decoding needs for experts."""
TABLE_ON_DISK: Fields = {"flags": {"lazy-mode": "on"}}
_UNMAPPED = {"auto": "none", "mmap": "none", "mmap+mlock": "mlock"}


def unmapped(settings: LlamaSettings) -> Fields:
    """A prompt sends the weights in RAM to the GPU. From a mapped file, that goes at a third of the speed."""
    return {"load_mode": _UNMAPPED[settings.load_mode]} if settings.load_mode in _UNMAPPED else {}


def for_experts_in_ram(situation: Situation[LlamaSettings]) -> Fields:
    """What must change once experts stay in RAM.

    They cross the bus once for each pass over a prompt, so few large passes are much faster. Drafting takes memory
    that more experts could have, and no report shows it to gain anything there.
    """
    settings = situation.settings
    tokens = _LARGEST_UBATCH if _affords_largest_pass(situation) else LARGE_UBATCH
    return (
        unmapped(settings) | passes_of(tokens, settings) | ({"speculative_tokens": 0} if settings.draft_tokens else {})
    )


def passes_of(tokens: int, settings: LlamaSettings) -> Fields:
    """What makes a pass over a prompt at least this long."""
    sizes = {"ubatch_size": settings.ubatch, "batch_size": settings.batch}
    return {key: tokens for key, size in sizes.items() if size < tokens}


def _affords_largest_pass(situation: Situation[LlamaSettings]) -> bool:
    if situation.model is None:
        return False
    largest = replace(situation.settings, ubatch=_LARGEST_UBATCH)
    needed = compute_bytes(situation.model.shape, largest, on_gpu=True, has_output=True)
    return needed <= _SHARE_FOR_A_PASS * min((gpu.memory_total or 0 for gpu in situation.gpus), default=0)


def with_split(situation: Situation[LlamaSettings], **placement: Any) -> Fields:
    """This change of `cpu_experts` or `gpu_layers`, with the tensor split that suits it."""
    settings, gpus = replace(situation.settings, **placement), gpus_in_use(situation)
    if len(gpus) < 2 or situation.model is None:
        return dict(placement)
    split = best_split(layout_of(settings, situation.model, gpus, situation.host), gpus, situation.host)
    return {**placement, "tensor_split": split} if split else dict(placement)
