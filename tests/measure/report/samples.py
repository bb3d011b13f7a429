"""Stored runs of every kind, with the given text wherever a user's or a server's text can be."""

from qwenstack.facts.knobs import Knob
from qwenstack.facts.results import Case, CheckResult, Measurement, Percentiles, Speeds, Spread, Trial, Tuning
from qwenstack.state.runs import Run, Subject


def sample_runs(text):
    def subject(threads):
        return Subject(
            name=text, model=text, recipe={"threads": threads, "env": {text: threads}}, host={"summary": text}
        )

    def speeds(scale):
        cases = [Case(prompt=512, generate=128, depth=d, concurrency=c) for d, c in ((0, 1), (8192, 1), (0, 4))]
        rows = [
            Measurement(
                case=case,
                prompt_speed=Spread.of([scale * 20, scale * 21]),
                generation_speed=Spread.of([scale - case.depth / 1000]),
                throughput=Spread.of([scale * case.concurrency**0.5]),
                latency=Percentiles.of([case.concurrency**0.5]),
            )
            for case in cases
        ]
        return Speeds(measurements=rows, notes=[text])

    trials = [
        Trial(point={text: text}, status=status, speed=Spread.of(samples), reason=text)
        for status, samples in (("passed", [10]), ("crashed", []), ("wrong", [30]), ("passed", [20]), ("running", []))
    ]
    return [
        Run(kind="bench", subject=subject(1), speeds=speeds(50)),
        Run(kind="bench", subject=subject(2), speeds=speeds(75)),
        Run(kind="check", subject=subject(2), checks=[CheckResult(name="chat", status="fail", detail=text)]),
        Run(
            kind="tune", subject=subject(1), tuning=Tuning(key="", goal="decode", space=[Knob(text, ())], trials=trials)
        ),
    ]
