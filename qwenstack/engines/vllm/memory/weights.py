"""What vLLM holds once it has loaded a checkpoint, which is the figure of its line `Model loading took`."""

from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.shape import Model


def loaded_bytes(settings: VllmSettings, model: Model) -> int:
    """The files hold the prediction layer, which only speculation loads, and lack the table of rotary positions."""
    shape = model.shape
    unused = (
        0
        if settings.draft_tokens and settings.draft_method != "ngram" and not model.drafter
        else shape.draft_parameters
    )
    # Qwen's hybrids rotate a quarter of each head, in a table four times as long as the context.
    rotary_table = shape.context * shape.key_size * 2
    weights = model.size - model.size * unused // (shape.parameters + shape.draft_parameters)
    weights += model.drafter.weights if model.drafter else 0
    table = 0 if settings.keeps_table_on_disk else model.table_bytes
    return weights - (model.vision_bytes if settings.is_text_only else 0) + table + rotary_table
