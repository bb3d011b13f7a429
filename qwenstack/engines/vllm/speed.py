"""What vLLM reads for one token. Its GPUs all hold equal parts of the model."""

from qwenstack.engines.decoding import Decoding, Reads, drafter_reads
from qwenstack.engines.plan import Situation
from qwenstack.engines.vllm.memory.pool import blocks_of
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import SHORT_REQUEST

_EMBEDDING_VALUE_BYTES = 2
"""Quantised checkpoints leave the embedding and the output layer in 16 bits."""
_MOST_BANDWIDTH = 4000
_SEQUENCE_COST = 0.5
"""From one report of 1 to 16 requests on an RTX 4090."""
_PROMPT_GAIN = 2.2
_MOST_SEQUENCES = 256


def decoding(situation: Situation[VllmSettings], model: Model) -> Decoding:
    settings, shape = situation.settings, model.shape
    experts = sum(size for name, size in model.tensors.items() if "_exps" in name)
    output = min(shape.embedding_parameters * _EMBEDDING_VALUE_BYTES, (model.size - experts) // 2)
    blocks = blocks_of(settings, shape)
    state = shape.linear_layers * shape.linear.state_values * settings.state_value_bytes if shape.linear else 0
    # Of the embedding, a token reads one row.
    text = 1 - model.vision_bytes / max(model.size, 1)
    weights = (model.size - experts) * text - (0 if shape.tied else output)
    whole = Reads(None, weights, experts * text, 2 * state, blocks.size / blocks.tokens)
    draft = Reads(None, output + (weights - output) / shape.layers, experts / shape.layers)
    draft.cache = whole.cache / max(shape.attention_layers, 1)
    drafts = settings.draft_tokens if shape.draft_layers and "mtp" in str(settings.draft_method) else 0
    if by_drafter := drafter_reads(situation.recipe, model, [Reads(None, output)]):
        drafts, draft = settings.draft_tokens, by_drafter[0]
    if not situation.recipe.uses_gpu:
        return Decoding((whole,), drafts, (draft,), sequences=_sequences(situation, model))
    # Stages take turns, so together they read as much as one would. Other machines are taken to be like this one.
    gpus, share = situation.gpus[: settings.tensor_parallel], 1 / settings.tensor_parallel
    return Decoding(
        tuple(whole.part(gpu, share) for gpu in gpus),
        drafts,
        tuple(draft.part(gpu, share) for gpu in gpus),
        side_by_side=settings.tensor_parallel > 1,
        most_bandwidth=_MOST_BANDWIDTH,
        sequences=_sequences(situation, model),
        sequence_cost=_SEQUENCE_COST,
        prompt_gain=_PROMPT_GAIN,
    )


def _sequences(situation: Situation[VllmSettings], model: Model) -> int:
    """Each needs its recurrent state in the cache, however short it is."""
    settings = situation.settings
    most = settings.parallel or _MOST_SEQUENCES
    if situation.plan is None or "blocks" not in situation.plan.details:
        return most
    blocks = blocks_of(settings, model.shape, settings.tensor_parallel, settings.stages)
    return int(max(min(most, situation.plan.details["blocks"] // blocks.for_request(sum(SHORT_REQUEST))), 1))
