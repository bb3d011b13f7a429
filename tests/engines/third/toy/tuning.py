from qwenstack.engines.parts import SearchSpace
from qwenstack.facts.knobs import Knob


class ToySearchSpace(SearchSpace):
    def knobs(self, situation, goal, fits):
        yield Knob.of("context", (512, 1024), 512)


PART = ToySearchSpace()
