"""The knobs that are searched when the user names none, in the order in which their hunches are tried."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from qwenstack.bench.results import Knob
from qwenstack.bench.tuning.goals import Goal
from qwenstack.bench.tuning.knobs import recipe_at, split_text, value_in
from qwenstack.bench.tuning.pruning import memory_objection
from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import FORK
from qwenstack.errors import InputError, QwenstackError
from qwenstack.fit.devices import visible_gpus
from qwenstack.fit.model.lookup import Models
from qwenstack.fit.model.shape import Shape
from qwenstack.host.values import GIB, Host
from qwenstack.recipe.schema import Recipe


def search_space(recipe: Recipe, goal: Goal, asked: Sequence[Knob], host: Host, models: Models) -> list[Knob]:
    """The knobs asked for, or the usual ones. Each holds the recipe's own value too."""
    usual = {knob.name: knob for knob in _usual_knobs(recipe, goal, host, models)}
    knobs = [_with_hunch(knob, usual.get(knob.name)) for knob in asked] or list(usual.values())
    knobs = [wider for knob in knobs if len((wider := knob.including(value_in(recipe, knob.name))).values) > 1]
    if not knobs:
        raise InputError("There is nothing to search.", "Give --space a value that the recipe does not have yet.")
    order = {name: position for position, name in enumerate(usual)}
    return sorted(knobs, key=lambda knob: order.get(knob.name, len(order)))


def _with_hunch(asked: Knob, usual: Knob | None) -> Knob:
    """The usual hunch, or the nearest number to it that the user allows."""
    hunch = usual.hunch if usual else None
    if hunch and hunch.isdecimal() and asked.is_ordered:
        target = int(hunch)
        hunch = min(asked.values, key=lambda value: abs(int(value) - target))
    return Knob(asked.name, asked.values, hunch if hunch in asked.values else None)


def _knob(name: str, values: Sequence[object], hunch: object = None) -> Knob:
    return Knob(name, tuple(dict.fromkeys(map(str, values))), None if hunch is None else str(hunch))


def _usual_knobs(recipe: Recipe, goal: Goal, host: Host, models: Models) -> Iterator[Knob]:
    shape = None
    with suppress(QwenstackError):
        shape = models.of(recipe).shape
    if goal.name == "throughput":
        streams = goal.case(None).concurrency
        # Fewer sequences than the recipe has could only win by taking away what the user asked for.
        counts = [count for count in (streams // 2, streams) if count > (recipe.parallel or 0)]
        if counts and (recipe.parallel or recipe.engine == "llamacpp"):
            yield _knob("parallel", counts, streams)
    if goal.name != "prefill" and (recipe.speculative_tokens or (shape and shape.draft_layers)):
        yield _knob("speculative_tokens", range(5), 2 if goal.name == "decode" else 0)
    if recipe.engine == "vllm":
        yield _knob("batch_size", (4096, 8192, 16384, 32768), 16384 if goal.name == "prefill" else None)
        yield _knob("kv_cache_type", ("auto", "fp8"))
        return
    if recipe.uses_gpu:
        yield from _placement_knobs(recipe, host, shape, models)
    if cores := host.cores:
        counts = [max(1, cores // 2), max(1, cores * 3 // 4), cores, host.threads or cores]
        yield _knob("threads", counts, cores)
    passes = (256, 512, 1024, 2048, 4096) if recipe.uses_gpu else (64, 128, 256, 512, 1024)
    if goal.name != "decode":
        yield _knob("ubatch_size", passes, passes[3])
        yield _knob("batch_size", (1024, 2048, 4096))
    elif recipe.uses_gpu:
        yield _knob("ubatch_size", passes)  # a smaller pass leaves room for more experts
    caches = ["f16/f16", "q8_0/q8_0", "q4_0/q4_0"]
    if engine_for(recipe).version(recipe).snapshot == FORK:
        caches += ["q8_0/turbo4", "q8_0/turbo3"]
    yield _knob("cache", caches, "f16/f16")
    if not recipe.uses_gpu:
        yield _knob("flash_attention", ("on", "off"))


def _placement_knobs(recipe: Recipe, host: Host, shape: Shape | None, models: Models) -> Iterator[Knob]:
    if shape and shape.experts and recipe.cpu_experts != 0 and not host.shares_ram:
        # Unless the layers are pinned, 0 leaves the experts to llama.cpp's own fitting, and so always fits.
        counts = range(0 if recipe.gpu_layers else 1, shape.layers + 1)
        pinned = ((count, recipe_at(recipe, {"cpu_experts": str(count)})) for count in counts)
        fewest = next(
            (count for count, candidate in pinned if not memory_objection(candidate, host, models)), counts[0]
        )
        if fewest > counts[0] or recipe.cpu_experts:
            # Those below the fewest fit only together with a smaller cache or pass.
            yield _knob("cpu_experts", [count for count in counts if -2 <= count - fewest <= 3], fewest)
    sizes = [float(round((gpu.memory_total or 0) / GIB)) for gpu in visible_gpus(recipe, host)]
    if len(sizes) > 1 and all(sizes):
        shares = recipe.tensor_split or sizes
        tilted = [
            [round(share * (factor if card == favoured else 1), 2) for card, share in enumerate(shares)]
            for favoured in range(len(shares))
            for factor in (1.1, 1.25)
        ]
        yield _knob("tensor_split", [split_text(split) for split in (shares, *tilted)])
