"""The plan for vLLM without a GPU. Its share is then of the RAM, and a stated cache size takes the share's place."""

from collections.abc import Iterator

from qwenstack.engines.devices import devices_for, size_in_bytes
from qwenstack.engines.plan import Situation
from qwenstack.engines.values import Version
from qwenstack.engines.vllm.memory.pool import blocks_of
from qwenstack.engines.vllm.settings import OFFICIAL_IMAGE, VllmSettings
from qwenstack.facts.host import GIB, gib
from qwenstack.facts.memory import MemoryEstimate, Usage
from qwenstack.facts.models.shape import Model
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

_PROCESSES = 2 * GIB
_CONFIDENCE = "Rough: vLLM's own processes were measured on the CPU with one small model."


def estimate(situation: Situation[VllmSettings], model: Model) -> MemoryEstimate:
    recipe, settings, host = situation.recipe, situation.settings, situation.host
    blocks = blocks_of(settings, model.shape, 1, 1)
    context = settings.request_context or model.shape.context
    fixed = Usage(weights=model.size, overhead=_PROCESSES)
    ram = min(filter(None, [host.ram_total, size_in_bytes(recipe.container.memory or "")]), default=None)
    in_share = ram and round(ram * settings.memory_share) - fixed.total
    least = blocks.for_request(context) * blocks.size
    pool = settings.cpu_pool_bytes or (least if in_share is None else in_share)
    findings = list(_image_findings(recipe, settings.version))
    if pool < least:
        cause = f"The cache has {gib(max(pool, 0))}, and one request of {context:,} tokens takes {gib(least)}."
        findings.append(Finding("warning", cause, code="cache-too-small"))
    requests = max(pool, 0) // least
    return MemoryEstimate(
        devices=devices_for(recipe, host, [], fixed + Usage(kv_cache=max(pool, least))),
        context=context,
        sequences=max(min(requests, settings.parallel or requests), 1),
        confidence=_CONFIDENCE,
        findings=tuple(findings),
        details={"pool_bytes": max(pool, 0), "full_requests": requests},
        budget_shortfall=max(least - pool, 0),
        spare_cache=max(pool - least, 0),
    )


def _image_findings(recipe: Recipe, version: Version) -> Iterator[Finding]:
    if recipe.image.removeprefix("docker.io/").partition("@")[0].partition(":")[0] == OFFICIAL_IMAGE:
        tag = f"v{version.label}" if version.certain else "latest"
        cause = f"{recipe.image} is built for NVIDIA GPUs, and container.gpus is none."
        fix = f"Use vLLM's image for the CPU: --set image={OFFICIAL_IMAGE}-cpu:{tag}"
        yield Finding("error", cause, fix, code="image-needs-gpu")
