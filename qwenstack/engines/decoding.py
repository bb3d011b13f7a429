"""What an engine does to generate one token. The engine says what is read where, and `speed.py` what that costs."""

from dataclasses import dataclass

from qwenstack.facts.host import Gpu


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
    may_be_faster: str = ""
    """A setting that spares reads from RAM by an amount that is not known."""
