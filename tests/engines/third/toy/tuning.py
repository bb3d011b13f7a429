from qwenstack.engines.parts import Tuner
from qwenstack.facts.knobs import Knob


class ToyTuner(Tuner):
    def knobs(self, situation, goal, fits):
        yield Knob.of("context", (512, 1024), 512)


PART = ToyTuner()
