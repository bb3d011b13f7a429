from qwenstack.engines.devices import devices_for
from qwenstack.engines.moves import shorter_context
from qwenstack.engines.parts import Sizer
from qwenstack.facts.memory import MemoryEstimate, Usage

BYTES_PER_TOKEN = 1 << 20


class ToySizer(Sizer):
    axes = (shorter_context,)

    def estimate(self, situation, model):
        window = situation.settings.request_context
        usage = Usage(weights=model.size, kv_cache=window * BYTES_PER_TOKEN)
        return MemoryEstimate(devices_for(situation.recipe, situation.host, [], usage), window, 1, "A toy's estimate.")


PART = ToySizer()
