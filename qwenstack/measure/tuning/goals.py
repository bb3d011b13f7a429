"""What each goal measures."""

from dataclasses import dataclass
from typing import Literal

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.results import Case, Measurement, Spread

GoalName = Literal["decode", "rewrite", "prefill", "throughput"]

_USUAL = {
    "decode": Case(prompt=2048, generate=128),
    "rewrite": Case(prompt=2048, generate=256, rewrite=True),
    "prefill": Case(prompt=4096, generate=1),
    "throughput": Case(prompt=512, generate=128, concurrency=16),
}


@dataclass(frozen=True)
class Goal:
    name: GoalName = "decode"
    prompt: int | None = None
    generate: int | None = None
    concurrency: int | None = None
    repeats: int = 3

    def case(self, context: int | None) -> Case:
        usual = _USUAL[self.name]
        generate = self.generate or usual.generate
        prompt = self.prompt or min(usual.prompt, context // 2 if context else usual.prompt)
        concurrency = self.concurrency or usual.concurrency
        case = Case(prompt=prompt, generate=generate, concurrency=concurrency, rewrite=usual.rewrite)
        if context and case.length > context:
            raise InputError(f"{case.label} does not fit the context of {context}.", "Lower --prompt or --generate.")
        return case

    def figure(self, measurement: Measurement) -> Spread:
        figures = {
            "decode": measurement.generation_speed,
            "rewrite": measurement.generation_speed,
            "prefill": measurement.prompt_speed,
            "throughput": measurement.throughput,
        }
        speed = figures[self.name]
        if speed is None or speed.mean <= 0:
            raise QwenstackError(f"The server's answers gave no {self.name} speed.", "Try `qwenstack bench` on it.")
        return speed
