"""What vLLM reads for one token. Its GPUs all hold equal parts of the model."""

from qwenstack.engines.decoding import Decoding, Reads, drafter_reads
from qwenstack.engines.plan import Situation
from qwenstack.engines.vllm.memory.pool import blocks_of
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.shape import Model

_EMBEDDING_VALUE_BYTES = 2
"""Quantised checkpoints leave the embedding and the output layer in 16 bits."""


def decoding(situation: Situation[VllmSettings], model: Model) -> Decoding:
    settings, shape = situation.settings, model.shape
    experts = sum(size for name, size in model.tensors.items() if "_exps" in name)
    output = min(shape.embedding_parameters * _EMBEDDING_VALUE_BYTES, (model.size - experts) // 2)
    blocks = blocks_of(settings, shape)
    state = shape.linear_layers * shape.linear.state_values * settings.state_value_bytes if shape.linear else 0
    # Of the embedding, a token reads one row.
    weights = model.size - experts - (0 if shape.tied else output)
    whole = Reads(None, weights, experts, 2 * state, blocks.size / blocks.tokens)
    draft = Reads(None, output + (weights - output) / shape.layers, experts / shape.layers)
    draft.cache = whole.cache / max(shape.attention_layers, 1)
    drafts = settings.draft_tokens if shape.draft_layers and "mtp" in str(settings.draft_method) else 0
    if by_drafter := drafter_reads(situation.recipe, model, [Reads(None, output)]):
        drafts, draft = settings.draft_tokens, by_drafter[0]
    if not situation.recipe.uses_gpu:
        return Decoding((whole,), drafts, (draft,))
    # Stages take turns, so together they read as much as one would. Other machines are taken to be like this one.
    gpus, share = situation.gpus[: settings.tensor_parallel], 1 / settings.tensor_parallel
    return Decoding(
        tuple(whole.part(gpu, share) for gpu in gpus),
        drafts,
        tuple(draft.part(gpu, share) for gpu in gpus),
        side_by_side=settings.tensor_parallel > 1,
    )
