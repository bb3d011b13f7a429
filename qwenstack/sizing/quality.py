"""What a quant loses against the model at full precision, in percent of the model's score."""

from qwenstack.engines.known_models import Variant

_LOSS_AT_THREE_BITS = 10
_MOST_LOSS = 90


def expected_loss(bits: float) -> float:
    """Each bit less for a weight loses three times as much. That follows the published runs of Qwen3.8-27B's quants."""
    return min(_LOSS_AT_THREE_BITS * 3.0 ** (3 - bits), _MOST_LOSS)


def loss_of(quant: Variant, bits: float) -> float:
    """A benchmark of a few hundred tasks cannot show a loss of a percent or two, so a measured one counts for half."""
    expected = expected_loss(bits)
    return (expected + quant.loss.percent) / 2 if quant.loss else expected
