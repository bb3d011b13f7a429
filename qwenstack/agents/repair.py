"""A chat template that suits agents: a preamble of ours in front of the model's own, whose format thereby stays."""

from pathlib import Path

from qwenstack.agents.sandbox import render

_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_MAPPING = (
    "{%%- if reasoning_effort is defined and reasoning_effort == '%s' -%%}"
    "{%%- set reasoning_effort = '%s' -%%}{%%- endif -%%}\n"
)


def repaired(template: str) -> str:
    preamble = Path(__file__).with_name("preamble.jinja").read_text(encoding="utf-8")
    if template.startswith(preamble):
        return template
    return preamble + "".join(_MAPPING % pair for pair in _stand_ins(template).items()) + template


def _stand_ins(template: str) -> dict[str, str]:
    """For each effort that the template refuses, the nearest that it takes; of two, the higher."""
    question = {"messages": [{"role": "user", "content": "Hi"}], "add_generation_prompt": True}
    results = render([(template, question | {"reasoning_effort": effort}) for effort in _EFFORTS])
    taken = [level for level, result in enumerate(results) if not result.error]
    return {
        effort: _EFFORTS[min(reversed(taken), key=lambda other: abs(other - level))]
        for level, effort in enumerate(_EFFORTS)
        if taken and level not in taken
    }
