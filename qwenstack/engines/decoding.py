"""What an engine does to generate one token. The engine says what is read where, and `speed.py` what that costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from qwenstack.facts.host import Gpu
from qwenstack.facts.models.shape import Model
from qwenstack.recipe.drafting import BLOCK_METHODS, drafts_of
from qwenstack.recipe.schema import Recipe


@dataclass
class Reads:
    """The bytes that one pass through the model reads from one memory."""

    gpu: Gpu | None
    """None is the system's RAM."""
    weights: float = 0
    experts: float = 0
    """All the routed experts that lie there, of which a token reads a few."""
    state: float = 0
    cache: float = 0
    """For each token of context."""

    def part(self, gpu: Gpu, share: float) -> "Reads":
        return Reads(gpu, self.weights * share, self.experts * share, self.state * share, self.cache * share)


@dataclass(frozen=True)
class Decoding:
    reads: tuple[Reads, ...]
    draft_tokens: int = 0
    draft_reads: tuple[Reads, ...] = ()
    """For each drafted token."""
    side_by_side: bool = False
    """Whether the GPUs share each layer and read at the same time. Otherwise they take turns."""
    handovers: int = 0
    """The layers that a GPU and the CPU pass back and forth."""
    cached_experts: float = 0
    """The share of the experts in RAM for which a cache on the GPU has room."""
    most_bandwidth: float = inf
    """The GB a second beyond which the engine gains nothing from a GPU's memory."""
    sequences: int = 1
    """How many short requests it runs at once."""
    sequence_cost: float = 1
    """What each further one adds to a step, in the arithmetic of that many prompt tokens."""
    prompt_pass: int = 512
    """The tokens of a prompt that it reads in one pass."""
    prompt_gain: float = 1
    """How much faster it reads prompts on GPUs that compute in 8 or 4 bits."""
    is_mapped: bool = False
    """Whether the weights in RAM lie in a mapped file."""


def drafter_reads(recipe: Recipe, model: Model, output: Sequence[Reads]) -> tuple[Reads, ...]:
    """What the recipe's drafter reads for each drafted token, in the memories that hold the model's `output` layer."""
    if not model.drafter:
        return ()
    drafts = drafts_of(recipe)
    # A block is drafted in one pass, and a whole model has an output layer of its own.
    passes = 1 / drafts.depth if drafts.method in BLOCK_METHODS else 1
    weights, cache = model.drafter.weights / len(output), model.drafter.cache_per_token / len(output)
    borrows = drafts.method != "draft-model"
    return tuple(Reads(each.gpu, (weights + (each.weights if borrows else 0)) * passes, cache=cache) for each in output)
