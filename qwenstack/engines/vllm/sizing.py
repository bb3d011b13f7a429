"""vLLM's memory, speed and choice of settings, as one part."""

from qwenstack.engines.parts import Sizer
from qwenstack.engines.vllm import choosing, published, speed
from qwenstack.engines.vllm.memory import axes, estimate
from qwenstack.engines.vllm.settings import VllmSettings


class VllmSizer(Sizer[VllmSettings]):
    axes = axes.AXES
    recipes_site = published.SITE
    sized_flags = ("tensor-parallel-size", "pipeline-parallel-size", "kv-cache-memory-bytes", "max-model-len")
    published = staticmethod(published.published)
    estimate = staticmethod(estimate.estimate)
    decoding = staticmethod(speed.decoding)
    starter = staticmethod(choosing.starter)
    sized = staticmethod(choosing.sized)


PART = VllmSizer()
