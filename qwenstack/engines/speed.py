"""How fast a recipe runs. A token takes the bytes that it reads over the memory's bandwidth, plus a time per layer."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import exp, hypot, log
from pathlib import Path
from typing import Any

from qwenstack.engines import engine_for
from qwenstack.engines.bandwidths import assumptions, bandwidths_of
from qwenstack.engines.decoding import Decoding, Reads
from qwenstack.engines.plan import Situation
from qwenstack.engines.prompt_speed import PromptReading, prompt_constants, reading_of
from qwenstack.facts.cards import card_of
from qwenstack.facts.host import Gpu
from qwenstack.facts.makers import DEFAULT_MAKER
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import PROMPT_TOKENS, SHORT_REQUEST, Limit, NoSpeed, Rate, Span, Speed

WIDEST_RANGE = 2.45
"""A range whose upper end is more times its lower one tells nothing, so its unlikely ends are cut off."""
_ACCEPTANCE_RANGE = 0.1
"""Fewer drafted tokens are accepted in prose, and more in code."""
_HIT_EXPONENTS = (1, 0.5, 0.2)
"""A cache for this share of the experts hits that share to this power: with even, usual and very skewed routing."""
_CPU_CHECKING = 0.5
"""What each further token of a pass adds to the time of dense weights on the CPU, where arithmetic is the limit."""
_FIRST_QUICK_CAPABILITY, _HOPPER = 89, 90
_USUAL_STREAMS = 16

_Bandwidths = Mapping[Gpu | None, float]
"""In GB a second. None is the system's RAM."""


@dataclass(frozen=True)
class Constants:
    bandwidth_share: float
    """Of a memory's stated bandwidth, what reading weights reaches."""
    other_makers_share: float
    """Of that, what a card without CUDA reaches."""
    cpu_share: float
    """The same for dense weights on the CPU."""
    cache_share: float
    """Of the stated bandwidth, what attention over the KV cache reaches."""
    least_bits: float
    """Weights of fewer bits take as long as these, because unpacking them is the limit."""
    layer_ms: float
    expert_layer_ms: float
    """These two are what a dense layer and a layer of experts take whatever they read."""
    slower_kernels: float
    """How many times as long that is on a card before the RTX 40 series, on an H100 or H200, or without CUDA."""
    checking_share: float
    """What each drafted token adds to that time, as a share of it."""
    exchange_ms: float
    """For two GPUs that share a layer to add up their results."""
    further_card_ms: float
    """What each card beyond two adds to that."""
    handover_ms: float
    """For a layer to go from the GPU to the CPU and back."""
    power_exponent: float
    """A GPU with a share of its usual power has that share, to this power, of its speed."""
    laptop_share: float
    """Of a desktop's speed with the same memories, what a laptop reaches within its power and cooling."""
    acceptance: float
    """The chance that a drafted token is right, if those before it were."""
    error: float
    """How far the range reaches beyond the estimate, as a share of it."""


@cache
def fitted_constants() -> Constants:
    return Constants(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))


def speed_of(
    situation: Situation[Any], ram_bandwidth: float | None = None, streams: int | None = None
) -> Speed | NoSpeed:
    """`ram_bandwidth` is in GB a second. Whether the recipe fits is not asked."""
    if situation.model is None or situation.plan is None:
        return NoSpeed("the model cannot be sized")
    if situation.recipe.served_task != "chat":
        return NoSpeed("the estimate is for models that generate")
    if situation.recipe.uses_gpu and not situation.gpus:
        return NoSpeed("there is no GPU to estimate it for")
    if (decoding := engine_for(situation.recipe).sizing.decoding(situation, situation.model)) is None:
        return NoSpeed("there is no estimate for this engine")
    return estimate(decoding, situation.model, situation.plan.context, ram_bandwidth, fitted_constants(), streams)


def estimate(
    decoding: Decoding,
    model: Model,
    context: int,
    ram_bandwidth: float | None,
    constants: Constants,
    streams: int | None = None,
) -> Speed | NoSpeed:
    """Without `streams`, the total is for as many requests as the engine runs at once, up to 16."""
    if not any(reads.weights for reads in decoding.reads):
        return NoSpeed("the model's file lists no weights")
    ranges = bandwidths_of(decoding, ram_bandwidth)
    if unknown := next((reads.gpu for reads in decoding.reads if reads.gpu not in ranges), None):
        return NoSpeed(f"the memory bandwidth of the {unknown.name} is not known")
    slow, usual, fast = (
        Pass(
            decoding,
            model,
            {memory: values[case] for memory, values in ranges.items()},
            replace(constants, acceptance=min(constants.acceptance + (case - 1) * _ACCEPTANCE_RANGE, 1)),
            decoding.cached_experts ** _HIT_EXPONENTS[case],
        )
        for case in range(3)
    )

    def rate(depth: int) -> Rate:
        times = usual.seconds(depth)
        span = _span(usual.speed(depth), slow.speed(depth), fast.speed(depth), constants.error)
        return Rate(depth, span.value, span.low, span.high, max(times, key=lambda limit: times[limit]))

    def rough(value: float) -> Span:
        return _span(value, value, value, prompt_constants().error)

    reading, tokens = reading_of(decoding, model, usual.bandwidths), max(min(PROMPT_TOKENS, context), 1)
    streams = streams or min(decoding.sequences, _USUAL_STREAMS)
    return Speed(
        rate(0),
        rate(context),
        prompt=rough(tokens / reading.seconds(tokens)),
        first_token=rough(reading.seconds(max(context, 1))),
        streams=streams,
        total=rough(usual.total(min(streams, decoding.sequences), reading)),
        notes=tuple(dict.fromkeys([*assumptions(decoding, ranges), *_remarks(decoding, streams)])),
    )


def _span(usual: float, slow: float, fast: float, error: float) -> Span:
    """The formula's error and the assumptions' are independent, so they seldom add up in full."""
    below, above = (hypot(log(end / usual), log(1 + error)) for end in (slow, fast))
    kept = log(WIDEST_RANGE) / max(below + above, log(WIDEST_RANGE))
    return Span(usual, usual * exp(-below * kept), usual * exp(above * kept))


@dataclass(frozen=True)
class Pass:
    """One pass through the model, with the drafting before it."""

    decoding: Decoding
    model: Model
    bandwidths: _Bandwidths
    constants: Constants
    hits: float = 0
    """The share of the experts in RAM that a token finds in the GPU's cache."""

    def speed(self, depth: int) -> float:
        return self._accepted / sum(self.seconds(depth).values())

    def total(self, streams: int, reading: PromptReading) -> float:
        """The tokens a second of that many short requests together, their prompts included."""
        prompt, answer = SHORT_REQUEST
        further = (streams - 1) * (1 + self._drafts) * self.decoding.sequence_cost * reading.arithmetic
        step = sum(self.seconds(prompt, streams).values()) + further
        return streams * answer / (streams * reading.seconds(prompt) + answer * step / self._accepted)

    @property
    def _drafts(self) -> int:
        return min(self.decoding.draft_tokens, 256)

    @property
    def _accepted(self) -> float:
        return sum(self.constants.acceptance**position for position in range(self._drafts + 1))

    def seconds(self, depth: int, streams: int = 1) -> dict[Limit, float]:
        decoding, constants, shape = self.decoding, self.constants, self.model.shape
        gpus = [reads.gpu for reads in decoding.reads if reads.gpu]
        checking = self._reading(decoding.reads, self._drafts + 1, streams, depth)
        drafting = self._reading(decoding.draft_reads, 1, streams, depth)
        times = {limit: checking[limit] + self._drafts * drafting[limit] for limit in checking}
        layers = shape.layers + self._drafts
        layer_ms = constants.expert_layer_ms if shape.experts else constants.layer_ms
        if any(map(_has_slower_kernels, gpus)):
            layer_ms *= constants.slower_kernels
        times["latency"] = layers * layer_ms * (1 + self._drafts * constants.checking_share) / 1000
        exchange_ms = constants.exchange_ms + max(len(gpus) - 2, 0) * constants.further_card_ms
        times["split"] = layers * exchange_ms / 1000 if decoding.side_by_side else 0
        times["ram-bandwidth"] += decoding.handovers * (1 - self.hits) * constants.handover_ms / 1000
        on_gpus = min((gpu.power_share or 1 for gpu in gpus), default=1) ** constants.power_exponent
        whole = constants.laptop_share if any(gpu.is_laptop for gpu in gpus) else 1
        return {limit: time / whole / (1 if limit == "ram-bandwidth" else on_gpus) for limit, time in times.items()}

    def _reading(self, all_reads: Iterable[Reads], each: int, streams: int, depth: int) -> dict[Limit, float]:
        """The tokens of a pass, `each` of every stream, read the weights once, but bring experts of their own."""
        shape, constants, tokens = self.model.shape, self.constants, each * streams
        unpacking = max(constants.least_bits / self.model.bits, 1)
        chosen = 1 - (1 - min(shape.experts_used / shape.experts, 1)) ** tokens if shape.experts else 0
        on_gpus, in_ram, caches = [0.0], 0.0, [0.0]
        for reads in all_reads:
            bandwidth = self.bandwidths[reads.gpu] * 1e9
            dense = reads.weights * (1 if shape.experts else unpacking) + reads.state * streams
            experts = reads.experts * chosen * unpacking
            caches.append(reads.cache * depth * streams * shape.attended_share / bandwidth / constants.cache_share)
            if reads.gpu:
                is_other = reads.gpu.maker not in (DEFAULT_MAKER, "") and not reads.gpu.shares_ram
                share = constants.bandwidth_share * (constants.other_makers_share if is_other else 1)
                on_gpus.append((dense + experts) / bandwidth / share)
            else:
                dense *= (1 + (tokens - 1) * _CPU_CHECKING) / constants.cpu_share
                in_ram += (dense + experts * (1 - self.hits)) / bandwidth / constants.bandwidth_share
        together = max if self.decoding.side_by_side else sum
        return {"gpu-bandwidth": together(on_gpus), "ram-bandwidth": in_ram, "cache": together(caches)}


def _has_slower_kernels(gpu: Gpu) -> bool:
    capability = (card.capability or 0) if (card := card_of(gpu)) else gpu.capability or _FIRST_QUICK_CAPABILITY
    return capability < _FIRST_QUICK_CAPABILITY or capability == _HOPPER


def _remarks(decoding: Decoding, streams: int) -> Iterator[str]:
    gpus = [reads.gpu for reads in decoding.reads if reads.gpu]
    if not gpus:
        yield "On the CPU it takes enough cores to keep the RAM busy, and the speed of prompts is a guess."
    for gpu in gpus:
        if gpu.power_share:
            yield f"GPU {gpu.index} is held to {gpu.power_share:.0%} of its usual power, which is counted."
        if gpu.is_laptop:
            yield "Laptops with the same GPU differ much in power and cooling."
    if len(gpus) > 1 and not decoding.side_by_side:
        yield "The cards take turns, so they add memory but no speed."
    if decoding.draft_tokens:
        yield "Drafting gains more on code than on prose."
    if decoding.cached_experts:
        yield "What the expert cache gains depends on the text."
    if streams > decoding.sequences:
        yield f"It runs {decoding.sequences} of the {streams} requests at once, and the others wait."
