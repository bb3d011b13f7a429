"""Which cases a benchmark runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from qwenstack.errors import InputError
from qwenstack.facts.results import Case


@dataclass(frozen=True)
class Workload:
    prompts: Sequence[int] = (512, 2048, 4096)
    depths: Sequence[int] = (8192, 32768)
    concurrency: Sequence[int] = (4, 16)
    generate: int = 128
    repeats: int = 3
    warm: bool = True
    rewrite: bool = False

    def cases(self, context: int | None) -> tuple[list[Case], list[Case]]:
        """The cases that fit the context, and those that do not.

        One thing varies at a time, from the shortest prompt: the whole product would take hours.
        """
        prompts = sorted(set(self.prompts))
        base = {"prompt": prompts[0], "generate": self.generate}
        cases = [Case.model_validate(base | {"prompt": prompt}) for prompt in prompts]
        cases += [Case.model_validate(base | {"depth": depth}) for depth in sorted(set(self.depths) - {0})]
        cases += [Case.model_validate(base | {"concurrency": count}) for count in sorted(set(self.concurrency) - {1})]
        cases += [Case.model_validate(base | {"rewrite": True})] if self.rewrite else []
        too_long = [case for case in cases if context and case.length > context]
        fitting = [case for case in cases if case not in too_long]
        if not fitting:
            raise InputError(f"No case fits the context of {context} tokens.", "Lower --prompt or --generate.")
        if self.warm:
            longest = max(case.prompt for case in fitting)
            fitting.append(Case(prompt=longest, generate=self.generate, warm=True))
        return fitting, too_long


QUICK = Workload(prompts=(512,), depths=(2048,), concurrency=(4,), generate=32, repeats=2)
