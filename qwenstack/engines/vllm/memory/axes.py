"""What a vLLM recipe can give up, from the cheapest to the dearest."""

from collections.abc import Iterator

from qwenstack.engines.moves import Axis, Concession, no_speculation, shorter_context, smaller_quant, useful_context
from qwenstack.engines.plan import Situation
from qwenstack.engines.vllm.settings import DEFAULT_BATCH, VllmSettings

TABLE_ON_DISK = {"flags": {"engram-config": '{"disk_offload": true}'}}
FIRST_WITH_TABLE_ON_DISK = (0, 34)
_LARGEST_SHARE = 95
_FEW_SEQUENCES = 4


def idle_gpus(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    settings = situation.settings
    if (
        situation.model
        and not situation.fits
        and settings.gpus_needed == settings.tensor_parallel
        and settings.nodes == 1
    ):
        for count in (count for count in (2, 4, 8) if settings.tensor_parallel < count <= len(situation.gpus)):
            if situation.model.shape.heads % count == 0:
                changes = {"flags": {"tensor-parallel-size": count}}
                yield Concession(changes, f"The model is spread over {count} cards, which costs no context or quality.")


def table_on_disk(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    settings = situation.settings
    has_table = situation.model and situation.model.table_bytes and not settings.keeps_table_on_disk
    if has_table and not settings.is_before(*FIRST_WITH_TABLE_ON_DISK):
        yield Concession(TABLE_ON_DISK, "The n-gram table stays on disk, which costs little on a fast SSD.")


def other_share(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    """Up when the cache finds no room within the share, and down when the share finds none on the GPU."""
    current = round(100 * situation.settings.memory_share)
    if situation.plan and situation.plan.budget_shortfall:
        for percent in range(current + 1, _LARGEST_SHARE + 1):
            yield Concession(
                {"memory_share": percent / 100}, f"vLLM takes {percent}% of the memory, leaving less for others."
            )
    else:
        for percent in (
            range(current - 1, 9, -1) if situation.plan and not situation.fits else range(current - 5, 9, -5)[:2]
        ):
            yield Concession(
                {"memory_share": percent / 100}, f"vLLM takes {percent}% of the memory, so its cache is smaller."
            )


def smaller_batch(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    for tokens in (DEFAULT_BATCH, DEFAULT_BATCH // 2):
        if tokens < situation.settings.on_cards(situation.gpus).batch:
            yield Concession({"batch_size": tokens}, f"Prompts are read {tokens} tokens at a time, which is slower.")


def quantised_cache(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    if situation.settings.cache_type in ("auto", "float16", "bfloat16"):
        yield Concession(
            {"kv_cache_type": "fp8"}, "The KV cache is kept in 8 bits (fp8), which costs a little precision."
        )


def no_graphs(situation: Situation[VllmSettings]) -> Iterator[Concession]:
    """CUDA graphs are captured for every batch size up to the number of sequences."""
    if (situation.settings.parallel or _FEW_SEQUENCES + 1) > _FEW_SEQUENCES:
        changes = {"parallel": _FEW_SEQUENCES, "flags": {"enforce-eager": True}}
        yield Concession(
            changes, f"At most {_FEW_SEQUENCES} requests run at once, without CUDA graphs, which is slower."
        )
    elif not situation.settings.is_eager:
        yield Concession({"flags": {"enforce-eager": True}}, "CUDA graphs are off, so generation is slower.")


AXES: tuple[Axis[VllmSettings], ...] = (
    table_on_disk,
    idle_gpus,
    other_share,
    smaller_batch,
    quantised_cache,
    no_speculation,
    useful_context,
    no_graphs,
    smaller_quant,
    other_share,
    shorter_context,
)
