"""Which of a host's GPUs a choice may use, and what a recipe needs in order to run on them."""

from collections.abc import Sequence
from typing import Any

from qwenstack.engines.hazards import needless_precautions, precautions
from qwenstack.engines.preferences import Sizing
from qwenstack.facts.cards import card_of
from qwenstack.facts.host import Gpu, Host
from qwenstack.facts.makers import DEFAULT_MAKER, makers
from qwenstack.facts.targets import targets
from qwenstack.images.compatibility import cuda_findings
from qwenstack.recipe.schema import Recipe


def usable_gpus(host: Host) -> tuple[Gpu, ...]:
    """An engine runs on one maker's: that of the largest. Cards go before a unified GPU."""
    gpus = [gpu for gpu in host.gpus if gpu.is_gb10 or (gpu.memory_total and not gpu.is_jetson)]
    gpus = [gpu for gpu in gpus if not gpu.is_unified] or gpus
    # One that the table lacks may be a processor's graphics with much RAM set aside.
    known = [gpu for gpu in gpus if gpu.maker == DEFAULT_MAKER or card_of(gpu)] or gpus
    maker = max(known, key=lambda gpu: gpu.memory_total or 0).maker if known else ""
    return tuple(gpu for gpu in gpus if gpu.maker in (maker, ""))


def arrangements(gpus: Sequence[Gpu]) -> list[tuple[Gpu, ...]]:
    """The roomiest one, two and so on, and the fastest likewise: a slow card can cost more than it brings."""
    roomiest = sorted(gpus, key=lambda gpu: (gpu.memory_used or 0) - (gpu.memory_total or 0))
    fastest = sorted(roomiest, key=lambda gpu: -card.bandwidth if (card := card_of(gpu)) else 0)
    groups = (order[:count] for count in range(1, len(gpus) + 1) for order in (roomiest, fastest))
    return list(dict.fromkeys(tuple(gpu for gpu in gpus if gpu in group) for group in groups))


def maker_for(gpus: Sequence[Gpu], host: Host) -> dict[str, Any]:
    """The recipe fields that reach these GPUs and no others."""
    maker = next((gpu.maker for gpu in gpus if gpu.maker not in (DEFAULT_MAKER, "")), None)
    indices = {gpu.index for gpu in gpus}
    # A container gets all of NVIDIA's GPUs, or all render nodes, which are those of every other maker.
    alike = (gpu for gpu in host.gpus if (gpu.maker in (DEFAULT_MAKER, "")) == (maker is None))
    others = [gpu for gpu in alike if gpu.index not in indices]
    named = {"container": {"gpus": ",".join(str(gpu.index) for gpu in gpus)}} if gpus and others else {}
    return ({"maker": maker} if maker else {}) | named


def untried(gpus: Sequence[Gpu]) -> list[str]:
    others = {makers()[gpu.maker].title for gpu in gpus if gpu.maker not in (DEFAULT_MAKER, "")}
    return [f"No {title} GPU has run these settings; `qwenstack prove` tests them on yours." for title in others]


def image_for(recipe: Recipe, host: Host) -> Sizing:
    """An engine that can be built is built where its official image cannot run."""
    if recipe.engine in targets() and cuda_findings(recipe, host):
        reason = "The official image does not suit this driver or card, so one is built for them."
        return Sizing({"build": recipe.engine}, (reason,))
    return Sizing()


def precautions_for(recipe: Recipe, host: Host) -> Sizing:
    """What avoids the modes that are reported to fail on the recipe's cards, and nothing that only others need."""
    gpus = host.gpus_for(recipe.container.gpus, recipe.maker)
    return precautions(recipe, gpus) + needless_precautions(recipe, gpus)
