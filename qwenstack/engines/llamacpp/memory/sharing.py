"""What several GPUs divide by their shares: every layer in the tensor split mode, and the expert cache."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

from qwenstack.engines.llamacpp.memory.placement import RAM, Placement, Tensors
from qwenstack.facts.memory import Usage

_ON_EVERY_CARD = re.compile(r"norm|ffn_gate_inp|nextn")


def sliced(whole: Usage, placement: Placement, tensors: Tensors, kv_heads: int) -> list[Usage]:
    """Each card's part of all that the GPUs store, in the tensor split mode."""
    copied = sum(
        size
        for device, layer in zip(placement.layers, tensors.layers, strict=True)
        for name, size in layer.items()
        if placement.moved.get(name, device) != RAM and _ON_EVERY_CARD.search(name)
    )
    shares = [share / sum(placement.shares) for share in placement.shares]
    return [
        Usage(
            weights=copied + round((whole.weights - copied) * share),
            kv_cache=round(whole.kv_cache * heads / kv_heads),
            recurrent_state=round(whole.recurrent_state * share),
        )
        for share, heads in zip(shares, _mean_heads(shares, kv_heads), strict=True)
    ]


def _mean_heads(shares: Sequence[float], heads: int) -> list[float]:
    """A KV head is never cut. The cards take turns at going last, which is to get what rounding down leaves."""
    cards = len(shares)
    means = [0.0] * cards
    for first in range(cards):
        order = [(first + step) % cards for step in range(cards)]
        cuts = [int(heads * bound) for bound in accumulate(shares[card] for card in order[:-1])]
        for card, start, end in zip(order, [0, *cuts], [*cuts, heads], strict=True):
            means[card] += (end - start) / cards
    return means


def expert_caches(budget: int, placement: Placement, tensors: Tensors) -> Mapping[int, int]:
    """By GPU. Only a layer whose experts are all in RAM is cached, and a cache never outgrows those experts."""
    in_ram: dict[int, int] = {}
    for device, layer, names in zip(placement.layers, tensors.layers, tensors.experts, strict=True):
        if device != RAM and names and all(placement.moved.get(name) == RAM for name in names):
            in_ram[device] = in_ram.get(device, 0) + sum(layer[name] for name in names)
    shares = {device: placement.shares[device] for device in in_ram}
    return {device: min(size, int(budget * shares[device] / sum(shares.values()))) for device, size in in_ram.items()}
