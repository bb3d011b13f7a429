"""How fast each memory of a host is read, in GB a second, as far as that is known."""

import statistics
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from qwenstack.engines.decoding import Decoding
from qwenstack.facts.cards import all_cards, card_of
from qwenstack.facts.host import MIB, Gpu
from qwenstack.facts.makers import DEFAULT_MAKER

_SIMILAR_SIZE = 0.15


class Bandwidth(NamedTuple):
    least: float
    usual: float
    most: float


USUAL_RAM = Bandwidth(40, 60, 90)
"""Two channels of DDR4, something between, and two of fast DDR5."""


def bandwidths_of(decoding: Decoding, ram_bandwidth: float | None) -> dict[Gpu | None, Bandwidth]:
    """None stands for the system's RAM. A GPU whose bandwidth is not known is left out."""
    stated = {reads.gpu: bandwidth_of(reads.gpu) for reads in decoding.reads if reads.gpu}
    on_gpus = {
        gpu: Bandwidth(*(min(value, decoding.most_bandwidth) for value in values))
        for gpu, values in stated.items()
        if values
    }
    shared = next((values for gpu, values in on_gpus.items() if gpu.shares_ram), None)
    given = Bandwidth(ram_bandwidth, ram_bandwidth, ram_bandwidth) if ram_bandwidth else USUAL_RAM
    found: dict[Gpu | None, Bandwidth] = {None: shared or given}
    found.update(on_gpus.items())
    return found


@lru_cache(maxsize=64)
def bandwidth_of(gpu: Gpu) -> Bandwidth | None:
    """A card that is not in the table is taken for one of the middle half of the cards of its size."""
    if card := card_of(gpu):
        return Bandwidth(card.bandwidth, card.bandwidth, card.bandwidth)
    if gpu.shares_ram or not gpu.memory_total:
        return None
    size = gpu.memory_total / MIB
    cards = [card for card in all_cards() if card.maker == DEFAULT_MAKER and not card.as_gpu().shares_ram]
    reach = min(abs(card.mib - size) for card in cards) + size * _SIMILAR_SIZE
    similar = [card.bandwidth for card in cards if abs(card.mib - size) <= reach]
    return Bandwidth(*statistics.quantiles(2 * similar, method="inclusive"))


def assumptions(decoding: Decoding, bandwidths: Mapping[Gpu | None, Bandwidth]) -> Iterator[str]:
    for reads in decoding.reads:
        least, _, most = bandwidths[reads.gpu]
        if reads.gpu and not card_of(reads.gpu):
            span = f"{least:,.0f} to {most:,.0f}"
            yield f"Half the cards of this size read {span} GB a second; a card's name narrows the range."
        elif reads.gpu and most == decoding.most_bandwidth:
            yield f"The engine cannot keep memory this fast busy, so it counts as {most:,.0f} GB a second."
        elif least < most and (reads.weights or reads.experts):
            yield f"RAM is taken to read {least:.0f} to {most:.0f} GB a second; --ram-bandwidth narrows the range."
