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
from qwenstack.facts.models.shape import Model, Shape
from qwenstack.findings import Finding

_RUNTIME = 1536 * MIB
_CUDA_GRAPHS = 768 * MIB
_ACTIVATION_BYTES_PER_VALUE = 64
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
    fixed = Usage(weights=weights, compute=_working_bytes(settings, model.shape))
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
        is_tight=bool(sizes) and pool - least < _TIGHT,
        budget_shortfall=max(least - pool, 0) if budget is None or pool else least + fixed.total - budget,
        spare_cache=max(pool - least, 0),
    )


def _working_bytes(settings: VllmSettings, shape: Shape) -> int:
    """Fitted to one report: about 3 GiB for Qwen3.6-35B-A3B at 8192 tokens a step. At 32768, an H200 took 6.19."""
    activations = settings.batch * shape.width * _ACTIVATION_BYTES_PER_VALUE
    return _RUNTIME + activations + (0 if settings.is_eager else _CUDA_GRAPHS)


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
