"""How fast one request is decoded: the bytes that a token reads over the memory's bandwidth, plus a time per layer."""

import statistics
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.engines.decoding import Decoding, Reads
from qwenstack.engines.plan import Situation
from qwenstack.facts.cards import all_cards, card_of
from qwenstack.facts.host import MIB, Gpu
from qwenstack.facts.makers import DEFAULT_MAKER
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import Limit, NoSpeed, Rate, Speed

USUAL_RAM = (35.0, 60.0, 100.0)
"""In GB a second: two channels of slow DDR4, something between, and two of fast DDR5."""
_ACCEPTANCE_RANGE = 0.1
"""Fewer drafted tokens are accepted in prose, and more in code."""
_FASTEST_FITTED = 2500
"""In GB a second. On an H200, one request ran as if the memory had about a third to half of its bandwidth."""
_SIMILAR_SIZE = 0.15
_FIRST_QUICK_CAPABILITY = 89

_Bandwidths = Mapping[Gpu | None, float]
"""In GB a second. None is the system's RAM."""


@dataclass(frozen=True)
class Constants:
    bandwidth_share: float
    """Of a memory's stated bandwidth, what reading weights reaches."""
    cache_share: float
    """The same for attention over the KV cache."""
    least_bits: float
    """Weights of fewer bits take as long as these, because unpacking them is the limit."""
    layer_ms: float
    expert_layer_ms: float
    """These two are what a dense layer and a layer of experts take whatever they read."""
    slower_kernels: float
    """How many times as long that is on a card before the RTX 40 series, or without CUDA."""
    checking_share: float
    """What each drafted token adds to that time, as a share of it."""
    exchange_ms: float
    """For GPUs that share a layer to add up their results."""
    handover_ms: float
    """For a layer to go from the GPU to the CPU and back."""
    acceptance: float
    """The chance that a drafted token is right, if those before it were."""
    error: float
    """How far the range reaches beyond the estimate, as a share of it."""


@cache
def fitted_constants() -> Constants:
    return Constants(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))


def speed_of(situation: Situation[Any], ram_bandwidth: float | None = None) -> Speed | NoSpeed:
    """`ram_bandwidth` is in GB a second. Whether the recipe fits is not asked."""
    if situation.model is None or situation.plan is None:
        return NoSpeed("the model cannot be sized")
    if situation.recipe.uses_gpu and not situation.gpus:
        return NoSpeed("there is no GPU to estimate it for")
    if (decoding := engine_for(situation.recipe).sizing.decoding(situation, situation.model)) is None:
        return NoSpeed("there is no estimate for this engine")
    return estimate(decoding, situation.model, situation.plan.context, ram_bandwidth, fitted_constants())


def estimate(
    decoding: Decoding, model: Model, context: int, ram_bandwidth: float | None, constants: Constants
) -> Speed | NoSpeed:
    gpus = [reads.gpu for reads in decoding.reads if reads.gpu]
    if not any(reads.weights for reads in decoding.reads):
        return NoSpeed("the model's file lists no weights")
    if unknown := next((gpu for gpu in gpus if not _bandwidth_range(gpu)), None):
        return NoSpeed(f"the memory bandwidth of the {unknown.name} is not known")
    ranges = bandwidth_ranges(decoding, ram_bandwidth)
    slow, usual, fast = (
        Pass(
            decoding,
            model,
            {memory: values[case] for memory, values in ranges.items()},
            replace(constants, acceptance=min(constants.acceptance + (case - 1) * _ACCEPTANCE_RANGE, 1)),
        )
        for case in range(3)
    )
    if decoding.may_be_faster and gpus:
        as_on_gpu = {**fast.bandwidths, None: fast.bandwidths[gpus[0]]}
        fast = replace(fast, decoding=replace(decoding, handovers=0), bandwidths=as_on_gpu)

    def rate(depth: int) -> Rate:
        times, margin = usual.seconds(depth), 1 + constants.error
        limit = max(times, key=lambda limit: times[limit])
        return Rate(depth, usual.speed(depth), slow.speed(depth) / margin, fast.speed(depth) * margin, limit)

    return Speed(rate(0), rate(context), tuple(dict.fromkeys(_assumptions(decoding, ranges))))


@dataclass(frozen=True)
class Pass:
    """One pass through the model, with the drafting before it."""

    decoding: Decoding
    model: Model
    bandwidths: _Bandwidths
    constants: Constants

    def speed(self, depth: int) -> float:
        accepted = sum(self.constants.acceptance**position for position in range(self._drafts + 1))
        return accepted / sum(self.seconds(depth).values())

    @property
    def _drafts(self) -> int:
        return min(self.decoding.draft_tokens, 256)

    def seconds(self, depth: int) -> dict[Limit, float]:
        decoding, constants, shape = self.decoding, self.constants, self.model.shape
        checking = self._reading(decoding.reads, self._drafts + 1, depth)
        drafting = self._reading(decoding.draft_reads, 1, depth)
        times = {limit: checking[limit] + self._drafts * drafting[limit] for limit in checking}
        layers = shape.layers + self._drafts
        layer_ms = constants.expert_layer_ms if shape.experts else constants.layer_ms
        if any(_has_slower_kernels(gpu) for gpu in self.bandwidths if gpu):
            layer_ms *= constants.slower_kernels
        times["latency"] = layers * layer_ms * (1 + self._drafts * constants.checking_share) / 1000
        times["split"] = layers * constants.exchange_ms / 1000 * decoding.side_by_side
        times["ram-bandwidth"] += decoding.handovers * constants.handover_ms / 1000
        return times

    def _reading(self, all_reads: Iterable[Reads], tokens: int, depth: int) -> dict[Limit, float]:
        """Tokens that are checked together read the weights once, but each brings experts of its own."""
        shape, constants = self.model.shape, self.constants
        unpacking = max(constants.least_bits / _bits_per_weight(self.model), 1)
        chosen = 1 - (1 - min(shape.experts_used / shape.experts, 1)) ** tokens if shape.experts else 0
        on_gpus, in_ram, caches = [0.0], 0.0, [0.0]
        for reads in all_reads:
            bandwidth = self.bandwidths[reads.gpu] * 1e9
            weights = reads.weights * (1 if shape.experts else unpacking) + reads.experts * chosen * unpacking
            seconds = (weights + reads.state) / bandwidth / constants.bandwidth_share
            caches.append(reads.cache * depth / bandwidth / constants.cache_share)
            if reads.gpu:
                on_gpus.append(seconds)
            else:
                in_ram += seconds
        together = max if self.decoding.side_by_side else sum
        return {"gpu-bandwidth": together(on_gpus), "ram-bandwidth": in_ram, "cache": together(caches)}


@lru_cache(maxsize=64)
def _bits_per_weight(model: Model) -> float:
    return 8 * model.size / model.shape.parameters


def _has_slower_kernels(gpu: Gpu) -> bool:
    if card := card_of(gpu):
        return (card.capability or 0) < _FIRST_QUICK_CAPABILITY
    return (gpu.capability or _FIRST_QUICK_CAPABILITY) < _FIRST_QUICK_CAPABILITY


def bandwidth_ranges(decoding: Decoding, ram_bandwidth: float | None) -> dict[Gpu | None, tuple[float, ...]]:
    """The least, the likeliest and the most for each memory."""
    on_gpus = {reads.gpu: _bandwidth_range(reads.gpu) for reads in decoding.reads if reads.gpu}
    shared = next((values for gpu, values in on_gpus.items() if gpu.shares_ram), None)
    ranges: dict[Gpu | None, tuple[float, ...]] = {
        None: shared or ((ram_bandwidth,) * 3 if ram_bandwidth else USUAL_RAM)
    }
    ranges.update(on_gpus.items())
    return ranges


def _bandwidth_range(gpu: Gpu) -> tuple[float, ...]:
    """A card that is not in the table is taken for any card of its size."""
    if card := card_of(gpu):
        return card.bandwidth / (3 if card.bandwidth > _FASTEST_FITTED else 1), card.bandwidth, card.bandwidth
    if gpu.shares_ram or not gpu.memory_total:
        return ()
    size = gpu.memory_total / MIB
    cards = [card for card in all_cards() if card.maker == DEFAULT_MAKER and not card.as_gpu().shares_ram]
    reach = min(abs(card.mib - size) for card in cards) + size * _SIMILAR_SIZE
    similar = [card.bandwidth for card in cards if abs(card.mib - size) <= reach]
    return min(similar), statistics.median(similar), max(similar)


def _assumptions(decoding: Decoding, ranges: Mapping[Gpu | None, tuple[float, ...]]) -> Iterator[str]:
    for reads in decoding.reads:
        least, _, most = ranges[reads.gpu]
        if reads.gpu and not card_of(reads.gpu):
            yield f"Cards of this size read {least:,.0f} to {most:,.0f} GB a second; a card's name narrows the range."
        elif reads.gpu and least < most:
            yield "One request cannot keep memory this fast busy, so expect the lower part of the range."
        elif least < most and (reads.weights or reads.experts):
            yield f"RAM is taken to read {least:.0f} to {most:.0f} GB a second; --ram-bandwidth narrows the range."
    if not any(reads.gpu for reads in decoding.reads):
        yield "On the CPU this is a ceiling: it takes enough cores to keep the RAM busy."
    if len({reads.gpu for reads in decoding.reads} - {None}) > 1 and not decoding.side_by_side:
        yield "The cards take turns, so they add memory but no speed."
    if decoding.draft_tokens:
        yield "Drafting gains more on code than on prose."
    if decoding.may_be_faster:
        yield f"Only the upper end of the range counts {decoding.may_be_faster}."
