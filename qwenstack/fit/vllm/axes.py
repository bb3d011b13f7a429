"""What a vLLM recipe can give up, from the cheapest to the dearest."""

from collections.abc import Iterator

from qwenstack.engines.vllm import memory_share
from qwenstack.fit.moves import Axis, Situation, Step, no_speculation, shorter_context, smaller_quant, useful_context
from qwenstack.fit.vllm.estimate import DEFAULT_BATCH

_LARGEST_SHARE = 95
_FEW_SEQUENCES = 4


def other_share(now: Situation) -> Iterator[Step]:
    """Up when the cache finds no room within the share, and down when the share finds none on the GPU."""
    current = round(100 * memory_share(now.recipe))
    if now.plan and now.plan.budget_shortfall:
        for percent in range(current + 1, _LARGEST_SHARE + 1):
            yield Step(
                {"memory_share": percent / 100}, f"vLLM takes {percent}% of the memory, leaving less for others."
            )
    else:
        for percent in range(current - 1, 9, -1) if now.plan and not now.fits else range(current - 5, 9, -5)[:2]:
            yield Step(
                {"memory_share": percent / 100}, f"vLLM takes {percent}% of the memory, so its cache is smaller."
            )


def smaller_batch(now: Situation) -> Iterator[Step]:
    for tokens in (DEFAULT_BATCH, DEFAULT_BATCH // 2):
        if tokens < (now.recipe.batch_size or DEFAULT_BATCH):
            yield Step({"batch_size": tokens}, f"Prompts are read {tokens} tokens at a time, which is slower.")


def quantised_cache(now: Situation) -> Iterator[Step]:
    if now.recipe.kv_cache_type in (None, "auto", "float16", "bfloat16"):
        yield Step({"kv_cache_type": "fp8"}, "The KV cache is kept in 8 bits (fp8), which costs a little precision.")


def no_graphs(now: Situation) -> Iterator[Step]:
    """CUDA graphs are captured for every batch size up to the number of sequences."""
    if (now.recipe.parallel or _FEW_SEQUENCES + 1) > _FEW_SEQUENCES:
        changes = {"parallel": _FEW_SEQUENCES, "flags": {"enforce-eager": True}}
        yield Step(changes, f"At most {_FEW_SEQUENCES} requests run at once, without CUDA graphs, which is slower.")
    elif not now.recipe.flags.get("enforce-eager"):
        yield Step({"flags": {"enforce-eager": True}}, "CUDA graphs are off, so generation is slower.")


AXES: tuple[Axis, ...] = (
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
