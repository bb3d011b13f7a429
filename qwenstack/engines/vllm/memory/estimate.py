"""The plan for a vLLM recipe. vLLM takes a share of each GPU, and what the model leaves of it becomes the cache."""

from collections.abc import Iterator
from dataclasses import replace

from qwenstack.engines.devices import capacity_of, devices_for
from qwenstack.engines.plan import Situation
from qwenstack.engines.vllm.memory import on_cpu
from qwenstack.engines.vllm.memory.pool import blocks_of
from qwenstack.engines.vllm.memory.weights import loaded_bytes
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.facts.host import GIB, MIB, Host, gib
from qwenstack.facts.memory import Device, MemoryEstimate, Usage
from qwenstack.facts.models.shape import Model
from qwenstack.findings import Finding

_RUNTIME = 384 * MIB
_VISION_ENCODER = 2200 * MIB
"""vLLM tries the largest image and the largest batch at the start, and keeps room for the larger of the two."""
_GRAPHS_FOR_EACH_TOKEN, _MOST_GRAPHS = 16 * MIB, 768 * MIB
_BYTES_PER_VALUE, _BYTES_PER_VALUE_WITH_EXPERTS = 64, 88
_CUDA_CONTEXT = 512 * MIB
"""It exists before vLLM measures, and so lies outside the share."""
_PROCESSES = 4 * GIB
_TIGHT = GIB
_HANGING_BATCH = 65536
_CONFIDENCE = "Checked against vLLM with Qwen3.6-35B-A3B-FP8's shape. For others, the working memory may be 2 GiB out."


def estimate(situation: Situation[VllmSettings], model: Model) -> MemoryEstimate:
    recipe, settings, host = situation.recipe, situation.settings, situation.host
    if not recipe.uses_gpu:
        return on_cpu.estimate(situation, model)
    nodes, tensor_parallel, stages = settings.nodes, settings.tensor_parallel, settings.stages
    wanted = -(-tensor_parallel * stages // nodes)
    gpus = situation.gpus[:wanted]
    blocks = blocks_of(settings, model.shape, tensor_parallel, stages)
    context = settings.request_context or model.shape.context
    weights = loaded_bytes(settings, model) // (tensor_parallel * stages)
    fixed = Usage(weights=weights, compute=_working_bytes(settings.on_cards(gpus), model))
    sizes = [size for gpu in gpus if (size := capacity_of(gpu, host))]
    budget = round(min(sizes) * settings.memory_share) if sizes else None
    pool = settings.pool_bytes or (None if budget is None else max(budget - fixed.total, 0))
    if pool is not None and settings.fits_context:
        context = max(min(context, (pool // blocks.size - blocks.for_state) * blocks.tokens), 1)
    least = blocks.for_request(context) * blocks.size
    pool = least if pool is None else pool
    state, count = blocks.for_state * blocks.size, pool // blocks.size
    usage = fixed + Usage(kv_cache=max(pool, least) - state, recurrent_state=state, overhead=_CUDA_CONTEXT)
    devices = devices_for(recipe, host, [(gpu, usage) for gpu in gpus], Usage(overhead=_PROCESSES))
    per_group = settings.version.snapshot == "0.20.0"
    tokens = blocks.logged_tokens(count, context, counts_per_group=per_group)
    times = round(count / blocks.for_request(context), 2)
    findings = [*_pool_findings(settings, context, pool, least), *_host_findings(settings, host, len(gpus), wanted)]
    return MemoryEstimate(
        devices=_on_every_node(devices, nodes if recipe.cluster else 1),
        context=context,
        sequences=min(max(count // blocks.for_request(context), 1), settings.parallel or count or 1),
        confidence=("Unmeasured for several GPUs. " if tensor_parallel * stages > 1 else "") + _CONFIDENCE,
        findings=tuple(findings),
        details={
            "budget_bytes": budget,
            "pool_bytes": pool,
            "block_tokens": blocks.tokens,
            "blocks": count,
            "logged_tokens": tokens,
            "logged_concurrency": times,
            "full_requests": count // blocks.for_request(context),
        },
        notes=(f"vLLM should log a cache of about {tokens:,} tokens, and a concurrency of {times:.2f}x.",),
        is_tight=bool(sizes) and pool - least < _TIGHT and not settings.pool_bytes,
        budget_shortfall=max(least - pool, 0) if budget is None or pool else least + fixed.total - budget,
        spare_cache=max(pool - least, 0),
    )


def _working_bytes(settings: VllmSettings, model: Model) -> int:
    """On each card. Fitted to Qwen3.6-35B-A3B on a Spark and an H200, and to Qwen3.8-27B without vision on a 4090."""
    each_value = _BYTES_PER_VALUE_WITH_EXPERTS if model.shape.experts else _BYTES_PER_VALUE
    activations = settings.batch * model.shape.width * each_value
    encoder = _VISION_ENCODER if model.vision_bytes and not settings.is_text_only else 0
    # A graph is captured for each number of tokens that a step can decode.
    tokens = settings.parallel * (1 + settings.draft_tokens) if settings.parallel else _MOST_GRAPHS
    graphs = 0 if settings.is_eager else min(tokens * _GRAPHS_FOR_EACH_TOKEN, _MOST_GRAPHS)
    return (_RUNTIME + max(activations, encoder)) // settings.tensor_parallel + graphs


def _on_every_node(devices: tuple[Device, ...], nodes: int) -> tuple[Device, ...]:
    """The other machines are taken to be like this one."""
    if nodes == 1:
        return devices
    return tuple(replace(device, name=f"node {node}: {device.name}") for node in range(nodes) for device in devices)


def _pool_findings(settings: VllmSettings, context: int, pool: int, least: int) -> Iterator[Finding]:
    if pool < least:
        limit = "--kv-cache-memory-bytes" if settings.pool_bytes else f"A share of {settings.memory_share}"
        cause = f"{limit} leaves {gib(pool)} for the cache, and one request of {context:,} tokens takes {gib(least)}."
        yield Finding("warning", cause, code="cache-too-small")


def _host_findings(settings: VllmSettings, host: Host, found: int, wanted: int) -> Iterator[Finding]:
    if found < wanted and not host.gpu_problem:
        cause = f"The recipe spreads the model over {wanted} GPUs on each machine, and the stack sees {found}."
        yield Finding("error", cause, f"-- --tensor-parallel-size {max(found, 1)}", code="too-few-gpus")
    if host.shares_ram and settings.batch >= _HANGING_BATCH:
        cause = f"A batch of {_HANGING_BATCH} tokens is reported to have hung a DGX Spark."
        yield Finding("warning", cause, "--set batch_size=8192", code="batch-too-large")
