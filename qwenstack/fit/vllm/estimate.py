"""The plan for a vLLM recipe. vLLM takes a share of each GPU, and what the model leaves of it becomes the cache."""

from collections.abc import Iterator
from dataclasses import replace

from qwenstack.engines import engine_for
from qwenstack.engines.vllm import memory_share, read_count
from qwenstack.findings import Finding
from qwenstack.fit.devices import capacity_of, devices_for, visible_gpus
from qwenstack.fit.flags import number_flag
from qwenstack.fit.memory import Device, Plan, Usage
from qwenstack.fit.model.shape import Model, Shape
from qwenstack.fit.vllm import on_cpu
from qwenstack.fit.vllm.pool import blocks_of
from qwenstack.fit.vllm.weights import loaded_bytes
from qwenstack.host.values import GIB, MIB, Host, gib
from qwenstack.recipe.schema import Recipe

DEFAULT_BATCH = 8192
_RUNTIME = 1536 * MIB
_CUDA_GRAPHS = 512 * MIB
_ACTIVATION_BYTES_PER_VALUE = 64
_CUDA_CONTEXT = 512 * MIB
"""It exists before vLLM measures, and so lies outside the share."""
_PROCESSES = 4 * GIB
_TIGHT = GIB
_HANGING_BATCH = 65536
_CONFIDENCE = "Checked against vLLM with Qwen3.6-35B-A3B-FP8's shape. For others, the working memory may be 2 GiB out."


def estimate(recipe: Recipe, model: Model, host: Host) -> Plan:
    if not recipe.uses_gpu:
        return on_cpu.estimate(recipe, model, host)
    nodes = len(recipe.cluster.addresses) if recipe.cluster else number_flag(recipe, "nnodes", 1) or 1
    tensor_parallel = number_flag(recipe, "tensor-parallel-size", nodes if recipe.cluster else 1) or 1
    stages = number_flag(recipe, "pipeline-parallel-size", 1) or 1
    wanted = -(-tensor_parallel * stages // nodes)
    gpus = visible_gpus(recipe, host)[:wanted]
    blocks = blocks_of(recipe, model.shape, tensor_parallel, stages)
    context = recipe.context or model.shape.context
    weights = loaded_bytes(recipe, model) // (tensor_parallel * stages)
    fixed = Usage(weights=weights, compute=_working_bytes(recipe, model.shape))
    sizes = [size for gpu in gpus if (size := capacity_of(gpu, host))]
    budget = round(min(sizes) * memory_share(recipe)) if sizes else None
    pool = _given_pool(recipe) or (None if budget is None else max(budget - fixed.total, 0))
    if pool is not None and str(recipe.flags.get("max-model-len")) in ("auto", "-1"):
        context = max(min(context, (pool // blocks.size - blocks.for_state) * blocks.tokens), 1)
    least = blocks.for_request(context) * blocks.size
    pool = least if pool is None else pool
    state, count = blocks.for_state * blocks.size, pool // blocks.size
    usage = fixed + Usage(kv_cache=max(pool, least) - state, recurrent_state=state, overhead=_CUDA_CONTEXT)
    devices = devices_for(recipe, host, [(gpu, usage) for gpu in gpus], Usage(overhead=_PROCESSES))
    per_group = engine_for(recipe).version(recipe).snapshot == "0.20.0"
    findings = [*_pool_findings(recipe, context, pool, least), *_host_findings(recipe, host, len(gpus), wanted)]
    return Plan(
        devices=_on_every_node(devices, nodes if recipe.cluster else 1),
        context=context,
        sequences=min(max(count // blocks.for_request(context), 1), recipe.parallel or count or 1),
        confidence=("Unmeasured for several GPUs. " if tensor_parallel * stages > 1 else "") + _CONFIDENCE,
        findings=tuple(findings),
        details={
            "budget_bytes": budget,
            "pool_bytes": pool,
            "block_tokens": blocks.tokens,
            "blocks": count,
            "logged_tokens": blocks.logged_tokens(count, context, counts_per_group=per_group),
            "logged_concurrency": round(count / blocks.for_request(context), 2),
            "full_requests": count // blocks.for_request(context),
        },
        is_tight=bool(sizes) and pool - least < _TIGHT,
        budget_shortfall=max(least - pool, 0) if budget is None or pool else least + fixed.total - budget,
        spare_cache=max(pool - least, 0),
    )


def _working_bytes(recipe: Recipe, shape: Shape) -> int:
    """Fitted to one report: about 3 GiB for Qwen3.6-35B-A3B at 8192 tokens a step. At 32768, an H200 took 5.92."""
    activations = (recipe.batch_size or DEFAULT_BATCH) * shape.width * _ACTIVATION_BYTES_PER_VALUE
    return _RUNTIME + activations + (0 if recipe.flags.get("enforce-eager") else _CUDA_GRAPHS)


def _given_pool(recipe: Recipe) -> int | None:
    return read_count(recipe.flags.get("kv-cache-memory-bytes"))


def _on_every_node(devices: tuple[Device, ...], nodes: int) -> tuple[Device, ...]:
    """The other machines are taken to be like this one."""
    if nodes == 1:
        return devices
    return tuple(replace(device, name=f"node {node}: {device.name}") for node in range(nodes) for device in devices)


def _pool_findings(recipe: Recipe, context: int, pool: int, least: int) -> Iterator[Finding]:
    if pool < least:
        is_given = _given_pool(recipe)
        limit = "--kv-cache-memory-bytes" if is_given else f"A share of {memory_share(recipe)}"
        cause = f"{limit} leaves {gib(pool)} for the cache, and one request of {context:,} tokens takes {gib(least)}."
        yield Finding("warning", cause, code="cache-too-small")


def _host_findings(recipe: Recipe, host: Host, found: int, wanted: int) -> Iterator[Finding]:
    if found < wanted and not host.gpu_problem:
        cause = f"The recipe spreads the model over {wanted} GPUs on each machine, and the stack sees {found}."
        yield Finding("error", cause, f"-- --tensor-parallel-size {max(found, 1)}", code="too-few-gpus")
    if host.shares_ram and (recipe.batch_size or 0) >= _HANGING_BATCH:
        cause = f"A batch of {_HANGING_BATCH} tokens is reported to have hung a DGX Spark."
        yield Finding("warning", cause, "--set batch_size=8192", code="batch-too-large")
