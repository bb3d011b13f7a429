"""llama.cpp's memory, speed and choice of settings, as one part."""

from qwenstack.engines.llamacpp import choosing, speed
from qwenstack.engines.llamacpp.memory import axes, estimate
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.parts import Sizer


class LlamaSizer(Sizer[LlamaSettings]):
    margin_axes = (axes.wider_margin,)
    axes = axes.AXES
    estimate = staticmethod(estimate.estimate)
    decoding = staticmethod(speed.decoding)
    starter = staticmethod(choosing.starter)
    sized = staticmethod(choosing.sized)


PART = LlamaSizer()
