"""Makes a vLLM recipe suit a host: a first recipe for any checkpoint, and its batch."""

from collections.abc import Sequence
from math import floor

from qwenstack.engines.backends import official_image
from qwenstack.engines.plan import Situation
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.values import Fields, image_tag
from qwenstack.engines.vllm.memory.axes import table_on_disk
from qwenstack.engines.vllm.memory.pool import blocks_of
from qwenstack.engines.vllm.memory.weights import loaded_bytes
from qwenstack.engines.vllm.settings import DEFAULT_BATCH, OFFICIAL_IMAGE, VllmSettings
from qwenstack.facts.host import GIB, MIB, Gpu

_RELEASE = image_tag(official_image("vllm", "cuda") or "")
_SHARE, _SHARE_OF_SYSTEM_MEMORY, _LEAST_SHARE = 0.9, 0.7, 0.1
_OUTSIDE_SHARE = 768 * MIB
"""The CUDA context and the headroom."""
_UNUSED_SHARE = 0.01
"""Of a card whose cache is stated, on top of the usual margins, as the working memory is not well known."""
_CARD_COUNTS = (1, 2, 4, 8)
_USUAL_SEQUENCES = 16
_CPU_CONTEXT, _CPU_SEQUENCES = 8192, 4
_UNSIZED_CPU_CACHE = 2 * GIB
_MOST_WEIGHTS = 0.7
"""The part of the cards' memory beyond which the weights leave too little for the cache."""


def starter(situation: Situation[VllmSettings], preferences: Preferences) -> Fields:
    """Sampling is left to the checkpoint's generation_config.json, except for coding with a known family."""
    family = situation.recipe.family
    fields = _on_gpus(situation, preferences) if situation.recipe.uses_gpu else _on_cpu(situation)
    if situation.recipe.served_task != "chat":
        # Only vLLM knows how long a text may be, which a file of sentence-transformers can shorten.
        return fields | {"context": None, "flags": fields["flags"] | {"max-model-len": "auto"}}
    if family.names:
        fields["flags"] |= {"enable-auto-tool-choice": True, "tool-call-parser": family.tool_parser}
    if family.names and family.reasons:
        fields["flags"]["reasoning-parser"] = family.reasoning_parser
        fields["sampling"] = "coding" if preferences.aim.scored_by == "coding" else None
    if situation.model is None:
        fields["flags"]["max-model-len"] = "auto"
    return fields


def sized(situation: Situation[VllmSettings], preferences: Preferences) -> Sizing | None:
    """Drafting turns prefix caching off, which costs an agent more than it gains."""
    if (
        situation.settings.draft_tokens
        and preferences.aim.name != "chat"
        and "speculative_tokens" not in preferences.held
    ):
        return None
    start = Sizing(next((step.changes for step in table_on_disk(situation)), {}))
    if situation.recipe.prefix_caching is False and not situation.settings.draft_tokens:  # it was off for drafting
        start += Sizing(preferences.allowed({"prefix_caching": True}))
    if preferences.aim.requests > 1:
        start += Sizing(preferences.allowed({"parallel": preferences.aim.requests}))
    if situation.settings.pool_bytes and situation.recipe.uses_gpu and "flags" not in preferences.held:
        return _with_stated_cache(situation, start)
    for batch in ({}, preferences.allowed({"batch_size": DEFAULT_BATCH // 2})):
        plan = _with(situation, start + Sizing(batch)).plan
        if plan and not plan.shortfall and not plan.is_tight:
            return start + Sizing(batch)
    return None


def _with_stated_cache(situation: Situation[VllmSettings], start: Sizing) -> Sizing | None:
    """The model is spread over all the cards, and the cache takes what the fullest has left."""
    cards = len(situation.gpus)
    if situation.model is None or cards not in _CARD_COUNTS or situation.model.shape.heads % cards:
        return None
    spread = {"tensor-parallel-size": cards} if cards > 1 else {}
    start += Sizing({"memory_share": _free_share(situation.gpus), "flags": spread})
    if (plan := _with(situation, start).plan) is None:
        return None
    fullest = min((device for device in plan.devices if device.is_gpu), key=lambda device: device.spare or 0)
    pool = (fullest.usage.kv_cache + fullest.usage.recurrent_state + (fullest.spare or 0)) // MIB
    pool -= round((fullest.capacity or 0) * _UNUSED_SHARE) // MIB
    sizing = start + Sizing({"flags": {"kv-cache-memory-bytes": f"{max(pool, 1)}M"}})
    plan = _with(situation, sizing).plan
    return sizing if plan and not plan.shortfall else None


def _with(situation: Situation[VllmSettings], sizing: Sizing) -> Situation[VllmSettings]:
    return situation.with_fields(**(Sizing({"flags": situation.recipe.flags}) + sizing).changes)


def _on_gpus(situation: Situation[VllmSettings], preferences: Preferences) -> Fields:
    cards = _cards_needed(situation)
    return {
        "image": f"{OFFICIAL_IMAGE}:{_RELEASE}",
        "memory_share": _SHARE_OF_SYSTEM_MEMORY if situation.host.shares_ram else _free_share(situation.gpus[:cards]),
        "parallel": max(preferences.aim.requests, _USUAL_SEQUENCES),
        "flags": {"tensor-parallel-size": cards} if cards > 1 else {},
        "container": {"ipc": "host"},
    }


def _free_share(gpus: Sequence[Gpu]) -> float:
    free = [1 - ((gpu.memory_used or 0) + _OUTSIDE_SHARE) / gpu.memory_total for gpu in gpus if gpu.memory_total]
    return max(floor(100 * min([_SHARE, *free])) / 100, _LEAST_SHARE)


def _cards_needed(situation: Situation[VllmSettings]) -> int:
    """The attention heads must divide among the cards, and each card holds as much as the smallest."""
    if situation.model is None:
        return 1
    counts = [
        count for count in _CARD_COUNTS if count <= len(situation.gpus) and not situation.model.shape.heads % count
    ]
    room = {count: count * min(gpu.memory_total or 0 for gpu in situation.gpus[:count]) for count in counts}
    weights = loaded_bytes(situation.settings, situation.model)
    return next((n for n in counts if weights <= room[n] * _MOST_WEIGHTS), max(room, key=room.__getitem__, default=1))


def _on_cpu(situation: Situation[VllmSettings]) -> Fields:
    """A stated cache, as a share would take half the RAM. Compiling would take longer than most chats."""
    fields: Fields = {"image": f"{OFFICIAL_IMAGE}-cpu:{_RELEASE}", "parallel": _CPU_SEQUENCES}
    cache = _UNSIZED_CPU_CACHE
    if situation.model:
        blocks = blocks_of(situation.settings, situation.model.shape, 1, 1)
        fields["context"] = situation.settings.request_context or min(situation.model.shape.context, _CPU_CONTEXT)
        cache = 2 * blocks.for_request(fields["context"]) * blocks.size
    flags = {"enforce-eager": True, "kv-cache-memory-bytes": f"{cache // MIB + 1}M"}
    return fields | {"flags": flags, "container": {"shm_size": "1g"}}
