"""How fast a prompt is read: the arithmetic of each token, and the weights that cross the bus for each pass."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from qwenstack.engines.decoding import Decoding
from qwenstack.facts.cards import card_of
from qwenstack.facts.host import Gpu
from qwenstack.facts.makers import DEFAULT_MAKER
from qwenstack.facts.models.shape import Model


@dataclass(frozen=True)
class Generation:
    capability: int
    operations: float
    """What a GPU computes in the time that it reads one byte."""
    bus: float
    """GB a second from the RAM."""


@dataclass(frozen=True)
class PromptConstants:
    """prompt_speed.toml explains each."""

    expert_share: float
    attention_share: float
    mapped_share: float
    cpu_operations: float
    error: float
    other_makers: Generation
    generations: list[Generation]

    def generation_of(self, gpu: Gpu) -> Generation:
        if gpu.maker not in (DEFAULT_MAKER, ""):
            return self.other_makers
        capability = gpu.capability or (card.capability if (card := card_of(gpu)) else None) or _USUAL_CAPABILITY
        return next(each for each in self.generations if each.capability <= capability)


_USUAL_CAPABILITY = 86
_FIRST_WITH_NATIVE_QUANTS = 90


@cache
def prompt_constants() -> PromptConstants:
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    generations = [Generation(**entry) for entry in data.pop("generations")]
    return PromptConstants(other_makers=Generation(0, **data.pop("other_makers")), generations=generations, **data)


@dataclass(frozen=True)
class PromptReading:
    """The seconds that one token of a prompt takes."""

    arithmetic: float
    bus: float
    each_depth: float
    """What each token that is already in the context adds."""

    def seconds(self, tokens: int, depth: int = 0) -> float:
        return tokens * (self.arithmetic + self.bus + self.each_depth * (depth + tokens / 2))


def reading_of(decoding: Decoding, model: Model, bandwidths: Mapping[Gpu | None, float]) -> PromptReading:
    """Several GPUs read a prompt no faster than one: they take turns, or spend the gain on their exchange."""
    constants, shape = prompt_constants(), model.shape
    on_gpus = {reads.gpu: reads.weights + reads.experts for reads in decoding.reads if reads.gpu}
    attention = 2 * shape.attention_layers * shape.heads * (shape.key_size + shape.value_size) * shape.attended_share
    if not on_gpus:
        each = 1 / constants.cpu_operations
        return PromptReading(2 * shape.active_parameters * each, 0, attention * each)

    def operations(gpu: Gpu) -> float:
        generation = constants.generation_of(gpu)
        gain = decoding.prompt_gain if generation.capability >= _FIRST_WITH_NATIVE_QUANTS else 1
        return generation.operations * bandwidths[gpu] * 1e9 * gain * (gpu.power_share or 1)

    each = sum((size + 1) / operations(gpu) for gpu, size in on_gpus.items()) / (sum(on_gpus.values()) + len(on_gpus))
    in_ram = sum(reads.weights + reads.experts for reads in decoding.reads if not reads.gpu)
    bus = constants.generation_of(next(iter(on_gpus))).bus * 1e9 * (constants.mapped_share if decoding.is_mapped else 1)
    return PromptReading(
        2 * shape.active_parameters * each / (constants.expert_share if shape.experts else 1),
        in_ram / bus / decoding.prompt_pass,
        attention * each / constants.attention_share,
    )
