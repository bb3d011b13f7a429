"""What `tune` searches on llama.cpp."""

from collections.abc import Callable, Iterator, Mapping

from qwenstack.engines.hazards import MODE_ON, known_hazards, with_precautions
from qwenstack.engines.llamacpp.memory.offloading import unmapped
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.speed_rules import has_expert_cache
from qwenstack.engines.parts import SearchSpace
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import GIB
from qwenstack.facts.knobs import Knob, Point, split_text


def knobs(situation: Situation[LlamaSettings], goal: str, fits: Callable[[Point], bool]) -> Iterator[Knob]:
    uses_gpu, fork = situation.recipe.uses_gpu, situation.settings.fork
    if uses_gpu:
        if len(situation.gpus) > 1 and not fork:
            yield Knob.of("flags.split-mode", ("layer", "tensor"), "tensor")
        yield from _switch_knobs(situation)
        yield from _load_mode_knob(situation)
        yield from _expert_knob(situation, fits)
        if goal != "prefill":
            yield from _expert_cache_knob(situation)
        yield from _split_knob(situation)
    if cores := situation.host.cores:
        yield Knob.of(
            "threads", [max(1, cores // 2), max(1, cores * 3 // 4), cores, situation.host.threads or cores], cores
        )
    passes = (256, 512, 1024, 2048, 4096) if uses_gpu else (64, 128, 256, 512, 1024)
    if goal != "decode":
        yield Knob.of("ubatch_size", passes, passes[3])
        yield Knob.of("batch_size", (1024, 2048, 4096))
    elif uses_gpu:
        yield Knob.of("ubatch_size", passes)  # a smaller pass leaves room for more experts
    yield Knob.of("cache", ["f16/f16", "q8_0/q8_0", "q4_0/q4_0", *(fork.tune_caches if fork else ())], "f16/f16")
    if not uses_gpu:
        yield Knob.of("flash_attention", ("on", "off"))


def knob_values(settings: LlamaSettings) -> Mapping[str, object]:
    keys, values = settings.cache_types
    return {
        "cache_type_k": keys,
        "cache_type_v": values,
        "batch_size": settings.batch,
        "ubatch_size": settings.ubatch,
        "load_mode": settings.load_mode,
        "flags.split-mode": settings.split_mode,
        "flags.moe-cache-mib": settings.expert_cache_mib,
    }


def companions(settings: LlamaSettings, point: Point, changes: Point) -> Point:
    # Otherwise each sequence would get only its share of the context.
    more = {"flags.kv-unified": "true"} if "parallel" in changes else {}
    # Otherwise the batch would silently cap the larger pass.
    ubatch, batch = changes.get("ubatch_size", ""), point.get("batch_size", str(settings.batch))
    if ubatch.isdecimal() and batch.isdecimal() and int(ubatch) > int(batch):
        more["batch_size"] = ubatch
    return more


def _switch_knobs(situation: Situation[LlamaSettings]) -> Iterator[Knob]:
    """The modes that are off as a precaution."""
    env = with_precautions(situation.recipe, situation.gpus).env
    for hazard in known_hazards(situation.recipe.engine):
        if env.get(hazard.switch, MODE_ON) != MODE_ON:
            yield Knob.of(f"env.{hazard.switch}", [MODE_ON], MODE_ON)


def _load_mode_knob(situation: Situation[LlamaSettings]) -> Iterator[Knob]:
    """It matters only where the GPU computes with weights that lie in RAM."""
    if situation.plan is None or situation.model is None:
        return
    has_layers_in_ram = situation.plan.details["gpu_layers"] <= situation.model.shape.layers
    if situation.plan.details["cpu_expert_layers"] or has_layers_in_ram or situation.host.shares_ram:
        other = unmapped(situation.settings).get("load_mode", "mmap")
        yield Knob.of("load_mode", (situation.settings.load_mode, other), other)


def _expert_knob(situation: Situation[LlamaSettings], fits: Callable[[Point], bool]) -> Iterator[Knob]:
    if situation.model and situation.model.shape.experts and not situation.host.shares_ram:
        # Unless the layers are pinned, 0 leaves the experts to llama.cpp's own fitting, and so always fits.
        counts = range(0 if situation.settings.gpu_layers else 1, situation.model.shape.layers + 1)
        fewest = next((count for count in counts if fits({"cpu_experts": str(count)})), counts[0])
        if fewest > counts[0] or situation.settings.cpu_experts:
            # Those below the fewest fit only together with a smaller cache or pass.
            yield Knob.of("cpu_experts", [count for count in counts if -2 <= count - fewest <= 3], fewest)


def _expert_cache_knob(situation: Situation[LlamaSettings]) -> Iterator[Knob]:
    if has_expert_cache(situation.settings) and situation.plan and situation.plan.details["cpu_expert_layers"]:
        # Whether it pays depends on the PCIe link, so the first thing to try is the opposite of what the recipe does.
        yield Knob.of("flags.moe-cache-mib", (0, 1536, 3200, 5900), 0 if situation.settings.expert_cache_mib else 1536)


def _split_knob(situation: Situation[LlamaSettings]) -> Iterator[Knob]:
    sizes = [float(round((gpu.memory_total or 0) / GIB)) for gpu in situation.gpus]
    if len(sizes) > 1 and all(sizes):
        shares = situation.settings.tensor_split or sizes
        tilted = [
            [round(share * (factor if card == favoured else 1), 2) for card, share in enumerate(shares)]
            for favoured in range(len(shares))
            for factor in (1.1, 1.25)
        ]
        yield Knob.of("tensor_split", [split_text(split) for split in (shares, *tilted)])


class LlamaSearchSpace(SearchSpace[LlamaSettings]):
    combines_drafts = True
    knobs = staticmethod(knobs)
    knob_values = staticmethod(knob_values)
    companions = staticmethod(companions)


PART = LlamaSearchSpace()
