"""The plan for vLLM without a GPU. Its share is then of the RAM, and a stated cache size takes the share's place."""

from collections.abc import Iterator

from qwenstack.engines import engine_for
from qwenstack.engines.vllm import memory_share, read_count
from qwenstack.findings import Finding
from qwenstack.fit.devices import devices_for, size_in_bytes
from qwenstack.fit.memory import Plan, Usage
from qwenstack.fit.model.shape import Model
from qwenstack.fit.vllm.pool import blocks_of
from qwenstack.host.values import GIB, Host, gib
from qwenstack.recipe.schema import Recipe

CACHE_VARIABLE = "VLLM_CPU_KVCACHE_SPACE"
_PROCESSES = 2 * GIB
_CONFIDENCE = "Rough: vLLM's own processes were measured on the CPU with one small model."


def estimate(recipe: Recipe, model: Model, host: Host) -> Plan:
    blocks = blocks_of(recipe, model.shape, 1, 1)
    context = recipe.context or model.shape.context
    fixed = Usage(weights=model.size, overhead=_PROCESSES)
    stated = _stated_cache(recipe)
    ram = min(filter(None, [host.ram_total, size_in_bytes(recipe.container.memory or "")]), default=None)
    in_share = ram and round(ram * memory_share(recipe)) - fixed.total
    least = blocks.for_request(context) * blocks.size
    pool = stated or (least if in_share is None else in_share)
    findings = list(_image_findings(recipe))
    if pool < least:
        cause = f"The cache has {gib(max(pool, 0))}, and one request of {context:,} tokens takes {gib(least)}."
        findings.append(Finding("warning", cause, code="cache-too-small"))
    requests = max(pool, 0) // least
    return Plan(
        devices=devices_for(recipe, host, [], fixed + Usage(kv_cache=max(pool, least))),
        context=context,
        sequences=max(min(requests, recipe.parallel or requests), 1),
        confidence=_CONFIDENCE,
        findings=tuple(findings),
        details={"pool_bytes": max(pool, 0), "full_requests": requests},
        budget_shortfall=max(least - pool, 0),
        spare_cache=max(pool - least, 0),
    )


def _stated_cache(recipe: Recipe) -> int | None:
    whole_gib = read_count(recipe.env.get(CACHE_VARIABLE))
    return whole_gib * GIB if whole_gib else read_count(recipe.flags.get("kv-cache-memory-bytes"))


def _image_findings(recipe: Recipe) -> Iterator[Finding]:
    engine = engine_for(recipe)
    if recipe.image.removeprefix("docker.io/").partition("@")[0].partition(":")[0] == engine.official_image:
        version = engine.version_in(recipe.image)
        tag = f"v{version}" if version else "latest"
        cause = f"{recipe.image} is built for NVIDIA GPUs, and container.gpus is none."
        fix = f"Use vLLM's image for the CPU: --set image={engine.official_image}-cpu:{tag}"
        yield Finding("error", cause, fix, code="image-needs-gpu")
