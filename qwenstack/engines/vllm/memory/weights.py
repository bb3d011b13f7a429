"""What vLLM holds once it has loaded a checkpoint, which is the figure of its line `Model loading took`."""

from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.shape import Model

_MOST_BITS_OF_FOUR = 7.5
"""What a 4-bit checkpoint averages at most, with its 16-bit parts."""


def loaded_bytes(settings: VllmSettings, model: Model) -> int:
    """The files hold the prediction layer, which only speculation loads, and lack the table of rotary positions."""
    shape = model.shape
    uses_layer = settings.draft_tokens and settings.draft_method != "ngram" and not model.drafter
    # A checkpoint of 8 bits keeps that layer like the rest, and one of fewer leaves it in 16.
    draft_bits = model.bits if model.bits > _MOST_BITS_OF_FOUR else 16
    layer = 0 if uses_layer else min(round(shape.draft_parameters * draft_bits / 8), model.size // 4)
    left_out = layer + (model.vision_bytes if settings.is_text_only else 0)
    # Qwen's hybrids rotate a quarter of each head, in a table four times as long as the context.
    rotary_table = shape.context * shape.key_size * 2
    ngram_table = 0 if settings.keeps_table_on_disk else model.table_bytes
    return model.size - left_out + rotary_table + ngram_table + (model.drafter.weights if model.drafter else 0)
