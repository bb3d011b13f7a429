"""The plan for a llama.cpp recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from qwenstack.engines.devices import GPU_HEADROOM, devices_for
from qwenstack.engines.llamacpp.memory import scratch
from qwenstack.engines.llamacpp.memory.cache import cache_types, pads_one_cache
from qwenstack.engines.llamacpp.memory.fitting import Layout, gpus_in_use, layout_of
from qwenstack.engines.llamacpp.memory.placement import RAM
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.speed_rules import model_findings
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import MIB, Gpu
from qwenstack.facts.memory import Device, MemoryEstimate
from qwenstack.facts.models.shape import Model
from qwenstack.findings import Finding
from qwenstack.recipe.drafting import drafter_of
from qwenstack.recipe.schema import Recipe

TIGHT = 512 * MIB
"""A card with less than this to spare, beyond its headroom, is called tight."""

_CONFIDENCE = {
    0: "Weights, KV cache and recurrent state are exact; compute buffers are estimated.",
    1: "Checked against real llama.cpp on one GPU: the total is within 5%.",
    2: "Unmeasured: estimates for several GPUs follow llama.cpp's source, and were not checked on real cards.",
}


def estimate(situation: Situation[LlamaSettings], model: Model) -> MemoryEstimate:
    gpus, host = gpus_in_use(situation), situation.host
    layout = layout_of(situation.settings, model, gpus, host)
    usage, settings = layout.allocation.usage(layout.placement), layout.allocation.settings
    devices = devices_for(situation.recipe, host, [(gpu, usage[number]) for number, gpu in enumerate(gpus)], usage[RAM])
    if layout.misses_target:
        target = settings.fit_targets(1)[0]
        devices = tuple(replace(d, headroom=max(d.headroom, target)) if d.is_gpu else d for d in devices)
    elif layout.is_fitted:
        devices = tuple(_with_fitted_headroom(device) for device in devices)
    placement = layout.placement
    return MemoryEstimate(
        devices=_with_pipeline(layout, devices),
        context=settings.sequence_context,
        sequences=settings.parallel,
        confidence=_confidence(situation.recipe, gpus),
        findings=(*model_findings(situation.recipe, situation.settings, model), *_remarks(layout, gpus)),
        details={
            "gpu_layers": placement.gpu_layers,
            "layers_per_gpu": [placement.layers.count(number) for number in range(len(gpus))],
            "cpu_expert_layers": _expert_layers_in_ram(layout),
            "placed_by_engine": layout.is_fitted,
            "cache_shares": settings.streams,
        },
        is_tight=any(_is_tight(device, layout) for device in devices),
    )


def _with_fitted_headroom(device: Device) -> Device:
    """llama.cpp measured the card itself, so the estimate's error needs no room; what the load takes still does."""
    if device.is_ram or device.spare is None:
        return device
    return replace(device, headroom=max(min(device.headroom, device.headroom + device.spare), 0))


def _is_tight(device: Device, layout: Layout) -> bool:
    if not device.is_gpu or device.spare is None:
        return False
    return device.headroom < GPU_HEADROOM if layout.is_fitted else device.spare < TIGHT


def _with_pipeline(layout: Layout, devices: tuple[Device, ...]) -> tuple[Device, ...]:
    """Several GPUs keep four copies of each batch's inputs. llama.cpp does without when they find no room."""
    allocation, placement = layout.allocation, layout.placement
    if len(set(placement.layers)) < 2 or RAM in placement.layers or placement.moved or allocation.slices_layers:
        return devices
    extra = (scratch.PIPELINE_COPIES - 1) * scratch.input_bytes(allocation.model.shape, allocation.settings)
    if any(device.spare is not None and device.spare < extra for device in devices):
        return devices
    return tuple(replace(d, usage=replace(d.usage, compute=d.usage.compute + extra)) for d in devices)


def _expert_layers_in_ram(layout: Layout) -> int:
    moved = layout.placement.moved
    return sum(any(moved.get(name) == RAM for name in names) for names in layout.allocation.tensors.experts)


def _confidence(recipe: Recipe, gpus: Sequence[Gpu]) -> str:
    if drafter_of(recipe):
        return "Unmeasured with a drafter: its files are counted, and its buffers taken to be a prediction layer's."
    if gpus and recipe.uses_render_nodes:
        return f"Unmeasured on {recipe.gpu_maker.title} GPUs: compute buffers and overhead are taken to be CUDA's."
    return "Unmeasured on shared memory." if any(gpu.shares_ram for gpu in gpus) else _CONFIDENCE[min(len(gpus), 2)]


def _remarks(layout: Layout, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    allocation, placement = layout.allocation, layout.placement
    shape, settings = allocation.model.shape, allocation.settings
    if layout.is_fitted and gpus and not layout.misses_target:
        in_ram = len(placement.layers) - placement.gpu_layers
        experts = _expert_layers_in_ram(layout)
        moves = [f"the experts of {experts} layers"] if experts else []
        moves += [f"{in_ram} whole layers"] if in_ram else []
        done = f"keeps {' and '.join(moves)} in RAM" if moves else f"shortens the context to {settings.context:,}"
        cause = f"llama.cpp's own fitting {done}, to leave {settings.fit_targets(1)[0] // MIB} MiB free at start."
        yield Finding("warning" if in_ram else "info", cause, code="engine-fits")
    if cached := sum(allocation.expert_caches(placement).values()):
        yield Finding("info", f"The weights include an expert cache of {cached // MIB:,} MiB.", code="expert-cache")
    used = zip(cache_types(settings, shape), shape.kv_heads, strict=True)
    if upgraded := [types for types, heads in used if heads and types != settings.cache_types]:
        cause = f"The fork stores {len(upgraded)} of {shape.attention_layers} cache layers as {'/'.join(upgraded[0])}."
        yield Finding("info", f"{cause} That is counted.", code="turbo-upgrade")
    if gpus and pads_one_cache(settings, shape):
        cause = (
            f"The fork pads this model's heads of {shape.key_size} values in only one of the two caches. CUDA has no "
            "kernel for that, so attention would run on the CPU, many times slower."
        )
        yield Finding("warning", cause, "--set cache_type_k=q8_0 --set cache_type_v=q8_0", code="attention-on-cpu")
    if settings.prompt_cache_is_unlimited:
        cause = "The prompt cache has no limit; it is counted at its default size."
        yield Finding("warning", cause, "--set prompt_cache_mib=8192", code="not-counted")
    left_out = [*settings.uncounted]
    if settings.has_draft_model and not allocation.model.drafter:
        left_out.append("the draft model, as a flag names it and not `drafter`")
    if left_out:
        yield Finding("warning", f"Not counted: {', '.join(left_out)}.", code="not-counted")
